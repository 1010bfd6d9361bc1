/* Chooses and opens one of the CUDA toolkit's libraries, NVRTC or cuBLAS. It needs no cuDNN. */
#ifndef CX_LOADER_TOOLKIT_H
#define CX_LOADER_TOOLKIT_H

#include "loader/search/search.h"

/* What came with the chosen cuDNN. */
typedef struct {
  cx_strings folders;
  const char *cublas_lt; /* the one that it will use, or NULL */
} cx_cudnn_neighbours;

typedef struct {
  const cx_found *file;
  cx_finder finder;
  cx_binary binary;
  cx_record answer;    /* the probe's */
  int cuda;            /* its release: 12020 for 12.2, or 0 if unknown */
  const char *refusal; /* why it cannot be used, or NULL */
  bool mixed;          /* it is refused only for another library, which naming it would keep out */
  bool native;         /* the driver need compile no PTX */
  int arch;            /* NVRTC's target: 90 for sm_90 or compute_90 */
} cx_toolkit_candidate;

typedef struct cx_toolkit_search cx_toolkit_search;

/* All that differs between the libraries. `table` is the library's struct of functions. */
typedef struct {
  const char *name, *stem, *variable;
  const char *wheel; /* what follows "nvidia-" in the name of its package */
  size_t table_bytes;
  /* Optional. NULL, or why its files show that it cannot be used. */
  const char *(*check_files)(const cx_toolkit_search *search, cx_toolkit_candidate *candidate);
  cx_status (*open)(const cx_toolkit_candidate *candidate, void *table);
  /* In the probe, once it is open: tests it, and adds its "cuda" and whatever `fit` needs. */
  cx_status (*describe)(cx_arena *arena, const void *table, cx_record *answer);
  /* NULL, or why it does not suit the GPU or the driver. Sets `native` and `arch`. */
  const char *(*fit)(const cx_toolkit_search *search, cx_toolkit_candidate *candidate);
} cx_toolkit_library;

struct cx_toolkit_search {
  /* Set by the caller. */
  const cx_toolkit_library *library;
  cx_prober *prober;
  cx_cudnn_neighbours cudnn;
  int driver_version, capability; /* both 0 on a machine with no GPU, where anything fits */
  bool afresh;                    /* ignore cached failures */
  bool ignore_variable;
  void *table; /* where to open the choice; NULL only inspects */

  const char *named; /* the value of the library's variable, or NULL */
  bool disabled;     /* it is "none" */
  cx_search search;
  struct {
    cx_toolkit_candidate *at;
    int count;
  } candidates;
  cx_toolkit_candidate *selected; /* NULL when nothing can be used */
};

/* Fails only for want of memory or on Ctrl-C. */
cx_status cx_toolkit_search_run(cx_toolkit_search *search);
/* The CUDA release whose libraries a user should install for this driver and GPU. */
int cx_toolkit_release_for(int driver_version, int capability);

/* From now on cx_toolkit_open looks beside this cuDNN first. Its strings must stay. */
void cx_toolkit_prefer(cx_cudnn_neighbours cudnn);
/* Searches once for each capability, and keeps the result for the process, a failure too. The
 * status is CX_UNSUPPORTED if the machine has none or the variable is "none", and CX_BAD_INPUT if
 * the variable names one that cannot be used. The message gives the fix. Any thread may call it. */
cx_status cx_toolkit_open(const cx_toolkit_library *library, int driver_version, int capability,
                          const void **table);

/* What the probe runs. */
void cx_probe_toolkit(cx_arena *arena, const cx_toolkit_library *library, const char *path,
                      const char *found_as, cx_record *answer);

#endif
