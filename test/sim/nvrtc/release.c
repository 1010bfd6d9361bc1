/* The functions that only some releases have. Built once for each. */
#include "nvrtc.h"

const int release_version = SIM_CUDA;

#if SIM_CUDA >= 11010
SIM_EXPORT int nvrtcGetCUBINSize(const program *compiled, size_t *size) {
  return read_cubin(__func__, compiled, size, NULL);
}

SIM_EXPORT int nvrtcGetCUBIN(const program *compiled, char *cubin) {
  return read_cubin(__func__, compiled, NULL, cubin);
}
#endif

#if SIM_CUDA >= 11020
SIM_EXPORT int nvrtcGetNumSupportedArchs(int *count) {
  if (!count) return NVRTC_INVALID_INPUT;
  *count = supported_archs(NULL);
  return 0;
}

SIM_EXPORT int nvrtcGetSupportedArchs(int *archs) {
  return archs && supported_archs(archs) ? 0 : NVRTC_INVALID_INPUT;
}
#endif
