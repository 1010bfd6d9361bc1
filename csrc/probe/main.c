/* cudnnx-probe tries a library where a crash or a hang costs nothing, and reports in lines:
 *   cudnnx-probe driver FILE "" ""             the driver (FILE may be empty) and its GPUs
 *   cudnnx-probe cudnn FILE FOUND_AS MACHINE   whether a cuDNN loads, and what it is */
#include <stdio.h>
#include <string.h>

#include "base/os_child.h"
#include "loader/fit.h"
#include "loader/open.h"
#include "loader/probe.h"

static void add_number(cx_arena *arena, cx_record *answer, const char *key, int number) {
  cx_record_add(arena, answer, key, cx_format(arena, "%d", number));
}

static void probe_driver(cx_arena *arena, const char *file, cx_record *answer) {
  cx_library *library;
  if (file[0]) cx_library_open(file, &library); /* the parent's, which may be on no path */
  cx_driver driver;
  cx_driver_state state = cx_driver_start(arena, &driver);
  for (int i = 0; state == CX_DRIVER_READY && i < driver.gpu_count; i++) {
    cx_gpu gpu;
    if (cx_driver_describe(&driver, i, &gpu) == CX_OK)
      cx_record_add(arena, answer, "gpu",
                    cx_format(arena, "%d %zu %s", gpu.capability, gpu.memory_bytes, gpu.name));
    else
      state = CX_DRIVER_BROKEN;
  }
  add_number(arena, answer, "state", (int)state);
  if (state != CX_DRIVER_READY) cx_record_add(arena, answer, "reason", cx_message());
  if (driver.path) cx_record_add(arena, answer, "path", driver.path);
  if (state != CX_DRIVER_STUB) add_number(arena, answer, "version", driver.version);
}

static cx_status open_whole(cx_arena *arena, const char *path, const char *found_as,
                            const cx_machine *machine, cx_cudnn *cudnn) {
  cx_finder finder = cx_finder_for(arena, path, found_as);
  cx_install install;
  CX_TRY(cx_install_read(arena, path, &install));
  CX_TRY(cx_open_install(&finder, &install, cudnn));
  /* The rest starts CUDA, which can spend minutes on the PTX of a release older than the GPU. */
  cx_fit fit = cx_fit_of(arena, machine, cx_version_decode(cudnn->reported_version),
                         cx_cuda_of(cudnn), false);
  return fit.refusal || fit.compiles_ptx ? CX_OK : cx_try_gpu_parts(&finder, &install, cudnn);
}

static void probe_cudnn(cx_arena *arena, const char *path, const char *found_as,
                        const char *summary, cx_record *answer) {
  cx_record lines = cx_split(arena, summary, ',');
  cx_machine machine = cx_machine_from(arena, &lines);
  cx_strings before = cx_mapped_files(arena);
  cx_cudnn cudnn = {0};
  if (open_whole(arena, path, found_as, &machine, &cudnn) == CX_OK)
    add_number(arena, answer, "cuda", cx_cuda_of(&cudnn));
  else
    cx_record_add(arena, answer, "fault", cx_message());
  if (cudnn.GetVersion)
    cx_record_add(arena, answer, "version",
                  cx_version_text(arena, cx_version_decode(cudnn.reported_version)));
  cx_strings mapped = cx_mapped_files(arena);
  for (int i = 0; i < mapped.count; i++)
    if (!cx_strings_have(&before, mapped.at[i])) cx_answer_depends_on(arena, answer, mapped.at[i]);
}

/* On a line of its own, whatever a library left unfinished. */
static void say(const char *line) {
  printf("\n" CX_PROBE_MARK "%s\n", line);
  fflush(stdout);
}

int main(int count, char **words) {
  cx_arena arena = {0};
  cx_record answer = {0};
  cx_strings arguments = cx_child_begin(&arena, count, words);
  if (arguments.count != 5) {
    fputs("cudnnx runs this program for itself. Try `cudnnx doctor`.\n", stderr);
    cx_child_end(2);
  }
  say("started yes");
  if (strcmp(arguments.at[1], "driver") == 0)
    probe_driver(&arena, arguments.at[2], &answer);
  else
    probe_cudnn(&arena, arguments.at[2], arguments.at[3], arguments.at[4], &answer);
  if (arena.failed) cx_child_end(1);
  for (int i = 0; i < answer.count; i++) say(answer.at[i]);
  say("finished yes");
  cx_child_end(0);
}
