/* Whether a working cuDNN suits this machine's GPUs and driver. */
#ifndef CX_LOADER_CUDNN_SUPPORT_H
#define CX_LOADER_CUDNN_SUPPORT_H

#include "loader/machine.h"
#include "loader/search/version.h"

#define CX_SUPPORTED_VERSIONS "5.0.5 to 9.x"

/* From what cudnnGetVersion returns, whose scale changed at 9. */
cx_version cx_version_decode(size_t reported);
cx_status cx_version_check_supported(cx_arena *arena, cx_version version);

typedef struct {
  const char *refusal; /* why it cannot be used here, or NULL */
  const char *warning; /* why any other installation would be better, or NULL */
  bool compiles_ptx;   /* a GPU is newer than its code, so the driver would have to compile it */
} cx_fit;

/* `allow_ptx` counts a GPU that is newer than the release as served, with a warning. */
cx_fit cx_fit_of(cx_arena *arena, const cx_machine *machine, cx_version version, int cuda,
                 bool allow_ptx);

#endif
