/* Opens a cuDNN so that it never has to look for anything itself: when it fails to, it aborts. */
#ifndef CX_LOADER_CUDNN_OPEN_H
#define CX_LOADER_CUDNN_OPEN_H

#include "loader/cudnn.h"
#include "loader/cudnn_install.h"
#include "loader/search/search.h"

/* Opens the sub-libraries behind the API, then the main file, and checks what came of it. `cudnn`
 * has its version whenever that could be read, even after a failure. */
cx_status cx_open_install(const cx_finder *finder, const cx_install *install, cx_cudnn *cudnn);
/* Runs cuDNN's version checks, which initialise CUDA, and opens the sub-libraries with the kernels.
 * One of those links the driver in 9.27 and 9.28, so the probe excuses an absent or old driver. */
cx_status cx_open_gpu_sublibs(const cx_finder *finder, const cx_install *install,
                              const cx_cudnn *cudnn, bool in_probe);

/* The CUDA release that it was built for (12020 for 12.2), or 0 if it does not say. */
int cx_cudnn_cudart_version(const cx_cudnn *cudnn);

typedef struct {
  cx_strings files;    /* in the order in which to open them */
  const char *missing; /* the name of one that cuDNN will not find, or NULL */
  const char *hidden;  /* where that one is, if only the loader path keeps it from cuDNN */
} cx_dependencies;

/* What cuDNN 8 or 9 opens by bare name during GPU work. `cuda` is 12020 for 12.2. It
 * aborts without cuBLAS, and only some engines use NVRTC. */
cx_dependencies cx_locate_cublas(const cx_finder *finder, cx_version version, int cuda);
cx_dependencies cx_locate_nvrtc(const cx_finder *finder, const cx_strings *sublibs,
                                cx_version version, int cuda);

#endif
