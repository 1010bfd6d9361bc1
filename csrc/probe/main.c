/* cudnnx-probe tries a library where a crash or a hang costs nothing, and reports in lines:
 *   cudnnx-probe driver FILE "" ""             the driver (FILE may be empty) and its GPUs
 *   cudnnx-probe cudnn FILE FOUND_AS MACHINE   whether a cuDNN loads, and what it is
 *   cudnnx-probe nvrtc FILE FOUND_AS ""        the same for NVRTC, or with "cublas" for cuBLAS */
#include <stdio.h>
#include <string.h>

#include "base/os_child.h"
#include "loader/cublas.h"
#include "loader/cudnn_probe.h"
#include "loader/nvrtc.h"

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
  cx_strings before = cx_mapped_files(&arena);
  const char *topic = arguments.at[1], *file = arguments.at[2], *found_as = arguments.at[3];
  if (strcmp(topic, "driver") == 0) cx_probe_driver(&arena, file, &answer);
  if (strcmp(topic, "cudnn") == 0) cx_probe_cudnn(&arena, file, found_as, arguments.at[4], &answer);
  if (strcmp(topic, "nvrtc") == 0)
    cx_probe_toolkit(&arena, &cx_nvrtc_library, file, found_as, &answer);
  if (strcmp(topic, "cublas") == 0)
    cx_probe_toolkit(&arena, &cx_cublas_library, file, found_as, &answer);
  /* The answer holds while all that the library brought in is unchanged. */
  cx_strings mapped = cx_mapped_files(&arena);
  for (int i = 0; i < mapped.count; i++)
    if (!cx_strings_have(&before, mapped.at[i]))
      cx_answer_depends_on(&arena, &answer, mapped.at[i]);
  if (arena.failed) cx_child_end(1);
  for (int i = 0; i < answer.count; i++) say(answer.at[i]);
  say("finished yes");
  cx_child_end(0);
}
