/* Whether a working cuDNN suits this machine's GPUs and driver. */
#ifndef CX_LOADER_FIT_H
#define CX_LOADER_FIT_H

#include "loader/machine.h"
#include "loader/version.h"

typedef struct {
  const char *refusal; /* why it cannot be used here, or NULL */
  const char *doubt;   /* why any other copy would be better, or NULL */
  bool compiles_ptx;   /* a GPU is newer than its code, so the driver would have to compile it */
} cx_fit;

/* `allow_ptx` counts a GPU that is newer than the release as served, with a doubt. */
cx_fit cx_fit_of(cx_arena *arena, const cx_machine *machine, cx_version version, int cuda,
                 bool allow_ptx);

#endif
