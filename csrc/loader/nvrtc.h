/* NVRTC, the compiler of our kernels, opened at run time and fitted to a GPU and its driver. */
#ifndef CX_LOADER_NVRTC_H
#define CX_LOADER_NVRTC_H

#include "loader/toolkit.h"

typedef struct _nvrtcProgram *nvrtcProgram; /* NOLINT: NVIDIA's own name */

typedef struct {
  const char *path;
  int version;            /* 12020 for 12.2 */
  bool cubin;             /* read the result with GetCUBIN, and otherwise with GetPTX */
  int arch;               /* the target: 90 for sm_90 or compute_90 */
  char target_option[48]; /* "--gpu-architecture=sm_90", for CompileProgram */
  /* NULL when the release is older than the function. */
#define CX_NVRTC_FUNCTION(first, result, name, parameters) result(*name) parameters;
#include "loader/nvrtc_functions.h"
} cx_nvrtc;

extern const cx_toolkit_library cx_nvrtc_library;

/* An NVRTC whose output this driver (13000 for CUDA 13.0) can load on this GPU (90 for 9.0). It
 * stays for the process. cx_toolkit_open says how it fails. */
cx_status cx_nvrtc_open(int driver_version, int capability, const cx_nvrtc **nvrtc);

/* NVRTC asks for its builtins library by bare name, and may not look beside itself, so this opens
 * it first. Before 11.1 the name has no version either, and could lead to another release's. The
 * finder must be this NVRTC's. */
void cx_nvrtc_open_builtins(const cx_finder *finder, cx_library *library);

/* Turns a status other than success into ours, with a message that names it and the call. */
cx_status cx_nvrtc_check(const cx_nvrtc *nvrtc, unsigned status, const char *function);

#define CX_NVRTC(nvrtc, name, ...) cx_nvrtc_check(nvrtc, (nvrtc)->name(__VA_ARGS__), "nvrtc" #name)

#endif
