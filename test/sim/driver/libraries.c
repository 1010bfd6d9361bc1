/* Libraries of kernels, so that a real cuDNN can finish building a plan that it has compiled.
 * They are only held: nothing here can run one. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

SIM_EXPORT int cuLibraryLoadData(void **library, const void *image) {
  ENTER(NEEDS_INIT);
  if (!image || memcmp(image, "\177ELF", 4) != 0)
    return misuse(CU_INVALID_VALUE, "the image is not compiled code");
  *library = sim_alloc(1, 1);
  tally(LIVE, "libraries", 1);
  return 0;
}

SIM_EXPORT int cuLibraryGetKernel(void **kernel, void *library, const char *name) {
  ENTER(NEEDS_INIT);
  if (!library || !name) return misuse(CU_INVALID_VALUE, "the library or the name is NULL");
  *kernel = library;
  return 0;
}

SIM_EXPORT int cuLibraryUnload(void *library) {
  ENTER(NEEDS_INIT | RELEASES);
  free(library);
  tally(LIVE, "libraries", -1);
  return 0;
}

/* NVRTC asks for the driver's private cache, and crashes if this function is missing. */
SIM_EXPORT int cuGetExportTable(void) {
  return CU_NOT_SUPPORTED;
}
