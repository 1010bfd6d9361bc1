#include "cuda/jit_compile.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/os.h"

/* CI compiles every template with this release, so only an older one may refuse a kernel. */
enum { OLDEST_TESTED = 10020, NVRTC_ERROR_COMPILATION = 6, QUIET_SECONDS = 2 };

const char *const cx_kernel_options[] = {"--std=c++11", "--device-as-default-execution-space",
                                         NULL};

typedef struct {
  cx_arena *arena;
  const cx_nvrtc *nvrtc;
  const char *expression;
  cx_strings names, texts; /* the kernel's file, and then all that it includes */
  cx_strings options;
} job;

const char *cx_variant_name(cx_arena *arena, const cx_variant *variant) {
  const char *name = variant->kernel->name;
  for (int i = 0, count = variant->kernel->choice_count; i < count; i++)
    name = cx_format(arena, "%s%c%d%s", name, i ? ',' : '<', variant->choices[i],
                     i + 1 == count ? ">" : "");
  return name;
}

static void add_file(job *work, const cx_source *file) {
  if (cx_strings_have(&work->names, file->name) || work->arena->failed) return;
  cx_strings_add(work->arena, &work->names, file->name);
  cx_strings_add(work->arena, &work->texts, file->text);
  for (const cx_source *other = cx_kernel_sources; other->name; other++)
    if (strstr(file->text, cx_format(work->arena, "#include \"%s\"", other->name)))
      add_file(work, other);
}

static uint64_t key_of(const job *work) {
  uint64_t key = cx_hash_number(CX_HASH_START, (uint64_t)work->nvrtc->version);
  key = cx_hash_text(cx_hash_text(key, work->nvrtc->path), work->expression);
  for (int i = 0; i < work->options.count; i++) key = cx_hash_text(key, work->options.at[i]);
  for (int i = 0; i < work->texts.count; i++) key = cx_hash_text(key, work->texts.at[i]);
  return key;
}

static cx_status explain_failure(const job *work, nvrtcProgram program, unsigned code) {
  const cx_nvrtc *nvrtc = work->nvrtc;
  size_t bytes = 0;
  char *log =
      nvrtc->GetProgramLogSize(program, &bytes) ? NULL : cx_arena_take(work->arena, bytes + 1);
  if (log) nvrtc->GetProgramLog(program, log);
  if (code == NVRTC_ERROR_COMPILATION && nvrtc->version < OLDEST_TESTED && log && *log)
    return cx_fail(CX_UNSUPPORTED,
                   "%s is too old to compile the kernel %s. Point CUDNNX_NVRTC at NVRTC 10.2 or "
                   "later.",
                   nvrtc->path, work->expression);
  cx_status status = cx_nvrtc_check(nvrtc, code, "nvrtcCompileProgram");
  return cx_fail(status,
                 "%s, for the kernel %s. Point CUDNNX_NVRTC at another NVRTC: `cudnnx doctor` "
                 "lists those that it finds.\n%s",
                 cx_message(), work->expression, log ? log : "");
}

static cx_status build(const job *work, nvrtcProgram program, cx_image *image) {
  const cx_nvrtc *nvrtc = work->nvrtc;
  const char *symbol;
  CX_TRY(CX_NVRTC(nvrtc, AddNameExpression, program, work->expression));
  unsigned code = nvrtc->CompileProgram(program, work->options.count, work->options.at);
  if (code) return explain_failure(work, program, code);
  CX_TRY(CX_NVRTC(nvrtc, GetLoweredName, program, work->expression, &symbol));
  CX_TRY(nvrtc->cubin ? CX_NVRTC(nvrtc, GetCUBINSize, program, &image->bytes)
                      : CX_NVRTC(nvrtc, GetPTXSize, program, &image->bytes));
  image->symbol = cx_format(work->arena, "%s", symbol);
  char *output = cx_arena_take(work->arena, image->bytes);
  image->code = output;
  CX_TRY(cx_arena_status(work->arena));
  return nvrtc->cubin ? CX_NVRTC(nvrtc, GetCUBIN, program, output)
                      : CX_NVRTC(nvrtc, GetPTX, program, output);
}

static cx_status compile(const job *work, cx_image *image) {
  nvrtcProgram program;
  CX_TRY(CX_NVRTC(work->nvrtc, CreateProgram, &program, work->texts.at[0], work->names.at[0],
                  work->names.count - 1, work->texts.at + 1, work->names.at + 1));
  cx_status status = build(work, program, image);
  work->nvrtc->DestroyProgram(&program);
  return status;
}

static void count_time(double seconds, const char *folder) {
  static double spent;
  bool told = spent > QUIET_SECONDS;
  spent += seconds;
  if (told || spent <= QUIET_SECONDS) return;
  (void)fprintf(stderr, "cudnnx: compiling GPU kernels as they are first used. %s%s.\n",
                folder ? "Later runs will find them in "
                       : "Set CUDNNX_CACHE_DIR to a private folder to keep them for later runs",
                folder ? folder : "");
}

cx_status cx_find_image(cx_arena *arena, const cx_nvrtc *nvrtc, const cx_variant *variant,
                        cx_image *image) {
  job work = {.arena = arena, .nvrtc = nvrtc, .expression = cx_variant_name(arena, variant)};
  for (const cx_source *file = cx_kernel_sources; file->name; file++)
    if (strcmp(file->name, variant->kernel->file) == 0) add_file(&work, file);
  cx_strings_add(arena, &work.options, nvrtc->target_option);
  for (const char *const *option = cx_kernel_options; *option; option++)
    cx_strings_add(arena, &work.options, *option);
  const char *folder = cx_kernel_folder(arena);
  CX_TRY(cx_arena_status(arena));
  if (!work.texts.count) return cx_fail(CX_FAILED, "%s was not built in", variant->kernel->file);

  uint64_t key = key_of(&work);
  if (folder && cx_read_image(arena, folder, key, image)) return CX_OK;
  double start = cx_seconds();
  CX_TRY(compile(&work, image));
  count_time(cx_seconds() - start, folder);
  if (folder) cx_write_image(arena, folder, key, image);
  return CX_OK;
}
