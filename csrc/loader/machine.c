#include "loader/machine.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/os.h"

void cx_probe_driver(cx_arena *arena, const char *file, cx_record *answer) {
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
  cx_record_add_number(arena, answer, "state", (int)state);
  if (state != CX_DRIVER_READY) cx_record_add(arena, answer, "reason", cx_message());
  if (driver.path) cx_record_add(arena, answer, "path", driver.path);
  if (state != CX_DRIVER_STUB) cx_record_add_number(arena, answer, "version", driver.version);
}

/* "capability bytes name" */
static cx_gpu parse_gpu(const char *line) {
  enum { MAX_CAPABILITY = 9999 };
  cx_gpu gpu = {0};
  char *rest;
  gpu.capability = (int)(strtoul(line, &rest, 10) % (MAX_CAPABILITY + 1));
  gpu.memory_bytes = (size_t)strtoull(rest, &rest, 10);
  snprintf(gpu.name, sizeof gpu.name, "%s", rest + (*rest == ' '));
  return gpu;
}

cx_machine cx_machine_from(cx_arena *arena, const cx_record *answer) {
  const char *error = cx_record_text(answer, "error");
  int64_t state = cx_record_number(answer, "state");
  if (error || state > CX_DRIVER_UNKNOWN)
    return (cx_machine){.state = CX_DRIVER_BROKEN,
                        .reason = cx_format(arena, "the NVIDIA driver cannot be used: %s",
                                            error ? error : "its answer made no sense")};
  cx_machine machine = {.state = (cx_driver_state)state,
                        .driver_path = cx_record_text(answer, "path"),
                        .reason = cx_record_text(answer, "reason"),
                        .driver_version = (int)(cx_record_number(answer, "version") % 1000000)};
  cx_strings gpus = cx_record_all(arena, answer, "gpu");
  for (int i = 0; i < gpus.count; i++) {
    cx_gpu gpu = parse_gpu(gpus.at[i]);
    CX_APPEND(arena, &machine.gpus, gpu);
  }
  return machine;
}

const char *cx_machine_summary(cx_arena *arena, const cx_machine *machine) {
  const char *lines = cx_format(arena, "version %d", machine->driver_version);
  for (int i = 0; i < machine->gpus.count; i++)
    lines = cx_format(arena, "%s,gpu %d", lines, machine->gpus.at[i].capability);
  return lines;
}

/* GPUs change only with a restart or with the device files, and a home folder may be shared. */
static cx_question question_about_driver(const cx_prober *prober, const char *file) {
  cx_arena *arena = prober->arena;
  cx_question question =
      cx_question_about(prober, cx_format(arena, "%s %s", file, cx_boot_mark(arena)));
  cx_question_depends_on(&question, file);
  cx_strings devices = CX_WINDOWS ? (cx_strings){0} : cx_folder_names(arena, "/dev", "nvidia");
  for (int i = 0; i < devices.count; i++)
    question.key += cx_hash_text(CX_HASH_START, devices.at[i]);
  return question;
}

cx_machine cx_machine_inspect(cx_prober *prober, bool afresh) {
  cx_arena *arena = prober->arena;
  const char *file = cx_driver_file(arena);
  if (!file || !cx_path_is_absolute(file)) file = "";
  cx_question question = question_about_driver(prober, file);
  cx_record answer = {0};
  if (!afresh && cx_prober_recall(prober, question, false, &answer))
    return cx_machine_from(arena, &answer);
  if (!cx_prober_ask(prober, "driver", file, "", "", &answer))
    return (cx_machine){.state = CX_DRIVER_UNKNOWN,
                        .driver_path = file[0] ? cx_resolve(arena, file) : NULL,
                        .reason = "the driver was not queried, because cudnnx-probe cannot run"};
  cx_machine machine = cx_machine_from(arena, &answer);
  if (machine.state == CX_DRIVER_BROKEN || machine.state == CX_DRIVER_STUB_WITH_GPU)
    cx_prober_forget(prober, question);
  else
    cx_prober_remember(prober, question, answer);
  return machine;
}

/* From CUDA 11, any driver of the same major will do. */
const char *cx_driver_refusal(cx_arena *arena, int driver, int cuda) {
  static const char *const releases[] = {"450", "525", "580"};
  int major = cuda / 1000, index = major - 11;
  if (!driver || driver >= (index >= 0 ? major * 1000 : cuda)) return NULL;
  const char *needed = index >= 0 && index < CX_COUNT(releases)
                           ? cx_format(arena, "driver %s or later", releases[index])
                           : "a newer driver";
  return cx_format(arena,
                   "it is built for CUDA %d.%d, which needs %s; this one stops at CUDA %d.%d",
                   major, cuda % 1000 / 10, needed, driver / 1000, driver % 1000 / 10);
}
