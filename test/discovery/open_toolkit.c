/* Opens NVRTC or cuBLAS as the product does, and prints a line for each GPU.
 *   open_toolkit [cudnn] nvrtc|cublas DRIVER CAPABILITY...
 * With "cudnn", that is loaded first and its GPU libraries last. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loader/cublas.h"
#include "loader/load.h"
#include "loader/nvrtc.h"

static cx_status compile(const cx_nvrtc *nvrtc, nvrtcProgram program) {
  const char *option = nvrtc->target_option;
  size_t bytes;
  CX_TRY(CX_NVRTC(nvrtc, AddNameExpression, program, "root<float>"));
  CX_TRY(CX_NVRTC(nvrtc, CompileProgram, program, 1, &option));
  if (nvrtc->cubin) return CX_NVRTC(nvrtc, GetCUBINSize, program, &bytes);
  return CX_NVRTC(nvrtc, GetPTXSize, program, &bytes);
}

static cx_status try_nvrtc(int driver, int capability) {
  static const char source[] = "template <class T> __global__ void root(T *x) { *x = sqrt(*x); }";
  const cx_nvrtc *nvrtc;
  nvrtcProgram program;
  CX_TRY(cx_nvrtc_open(driver, capability, &nvrtc));
  CX_TRY(CX_NVRTC(nvrtc, CreateProgram, &program, source, "root.cu", 0, NULL, NULL));
  cx_status status = compile(nvrtc, program);
  nvrtc->DestroyProgram(&program);
  if (status == CX_OK) printf("%d %s\n", nvrtc->version, strchr(nvrtc->target_option, '=') + 1);
  return status;
}

static cx_status try_cublas(int driver, int capability) {
  const cx_cublas *cublas;
  CX_TRY(cx_cublas_open(driver, capability, &cublas));
  printf("%d %u\n", cublas->version, cublas->compute_float);
  return CX_OK;
}

static cx_status run(char **words) {
  cx_runtime runtime = {0};
  if (strcmp(*words, "cudnn") == 0) {
    CX_TRY(cx_load(&runtime));
    words++;
  }
  bool nvrtc = *words && strcmp(*words, "nvrtc") == 0;
  for (int i = 2; words[0] && words[1] && words[i]; i++)
    CX_TRY((nvrtc ? try_nvrtc : try_cublas)(atoi(words[1]), atoi(words[i])));
  if (!runtime.cudnn) return CX_OK;
  CX_TRY(cx_load_gpu_libraries());
  cx_arena arena = {0};
  cx_strings mapped = cx_mapped_files(&arena);
  for (int i = 0; i < mapped.count; i++)
    if (strstr(mapped.at[i], "cublasLt")) puts(mapped.at[i]);
  cx_arena_release(&arena);
  printf("cuDNN %s NVRTC\n", runtime.cudnn->can.has_nvrtc ? "finds" : "lacks");
  return CX_OK;
}

int main(int count, char **words) {
  cx_status status = count > 1 ? run(words + 1) : CX_OK;
  if (status != CX_OK)
    printf("%s: %s\n", status == CX_UNSUPPORTED ? "absent" : "error", cx_message());
  return 0;
}
