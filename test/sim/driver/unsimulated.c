/* Functions that a real driver has, but that nothing here has reason to call. */
#include "driver.h"

#define REFUSE(name, why)                                                                          \
  SIM_EXPORT int name(void) {                                                                      \
    ENTER(ANY_TIME);                                                                               \
    return misuse(CU_NOT_SUPPORTED, why);                                                          \
  }

/* Looking one of these up without its _v2 succeeds, and gives the 32-bit interface. */
#define SUPERSEDED(name) REFUSE(name, "this is the old interface: call " #name "_v2")
SUPERSEDED(cuCtxPushCurrent)
SUPERSEDED(cuCtxPopCurrent)
SUPERSEDED(cuDeviceTotalMem)
SUPERSEDED(cuMemAlloc)
SUPERSEDED(cuMemFree)
SUPERSEDED(cuMemGetInfo)
SUPERSEDED(cuMemAllocHost)
SUPERSEDED(cuMemHostGetDevicePointer)
SUPERSEDED(cuMemcpyHtoDAsync)
SUPERSEDED(cuMemcpyDtoHAsync)
SUPERSEDED(cuMemcpyDtoDAsync)

/* Real cuDNN lists the engines that compile their kernels only if it finds all of these. */
#define UNSIMULATED(name) REFUSE(name, "the function is not simulated")
UNSIMULATED(cuCtxGetLimit)
UNSIMULATED(cuStreamGetCtx)
UNSIMULATED(cuLinkCreate)
UNSIMULATED(cuLinkAddData)
UNSIMULATED(cuLinkComplete)
UNSIMULATED(cuLinkDestroy)
UNSIMULATED(cuLaunchKernelEx)
UNSIMULATED(cuLaunchCooperativeKernel)
UNSIMULATED(cuLibraryLoadFromFile)
UNSIMULATED(cuKernelSetAttribute)
UNSIMULATED(cuKernelGetAttribute)
UNSIMULATED(cuKernelGetFunction)
UNSIMULATED(cuOccupancyMaxPotentialClusterSize)

/* A part of cuDNN 9.27 and 9.28 does not load without these. */
UNSIMULATED(cuTensorMapEncodeIm2col)
UNSIMULATED(cuTensorMapEncodeTiled)
