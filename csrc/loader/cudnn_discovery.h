/* Every installation of cuDNN that the search meets, each with its verdict, and the choice among
 * them. The error of a failed load and the doctor both print this one record. */
#ifndef CX_LOADER_CUDNN_DISCOVERY_H
#define CX_LOADER_CUDNN_DISCOVERY_H

#include "loader/cudnn_probe.h"
#include "loader/load.h"
#include "loader/machine.h"
#include "loader/search/places.h"

/* What the user asks for, through the variables. */
typedef struct {
  cx_device_policy policy;
  const char *cudnn_path; /* NULL when unset, as is `version_text` */
  bool has_search_path;
  const char *version_text;
  cx_version_rules versions;
  double probe_seconds;
  const char *bad_variable; /* the one that a failure is about */
} cx_request;

/* What is wrong with an installation that can be repaired. The doctor has a fix for each. */
typedef enum {
  CX_CAUSE_OTHER,
  CX_CAUSE_UNREADABLE,
  CX_CAUSE_NO_CUBLAS,
  CX_CAUSE_GRAPH_ONLY,
  CX_CAUSE_FOREIGN_SUBLIB
} cx_cause;

typedef struct {
  const cx_found *file;
  cx_verdict verdict;
  cx_finder finder;
  const char *cublas_lt; /* the one that it will use, or NULL */
  const char *refusal;   /* why it cannot be used, or NULL */
  const char *warning;   /* why it is a last resort, or NULL */
  const char *gpu_error; /* what would refuse it if there were a GPU, or NULL */
  cx_cause cause;        /* of the refusal or the GPU error */
  bool compiles_ptx;
} cx_candidate;

typedef struct {
  /* Set by the caller. */
  cx_arena *arena;
  cx_request request;
  bool afresh;        /* ignore cached failures, and what is cached about the driver */
  bool every_group;   /* go on after the choice is made */
  const char *loaded; /* the installation that cudnnx has loaded, which then is the choice */
  bool loaded_by_search;
  cx_strings failed, failures; /* the paths that failed to load in this process, and why */

  cx_prober prober;
  cx_machine machine;
  int process_cuda; /* the major of the CUDA runtime in the process, or 0 */
  cx_search search;
  struct {
    cx_candidate *at;
    int count;
  } candidates;
  cx_candidate *selected;
} cx_discovery;

/* Fails only for want of memory or on Ctrl-C; `selected` is NULL when nothing can be used. */
cx_status cx_discovery_run(cx_discovery *discovery);

/* Sets the candidate's GPU error. Repeat it if its verdict learns more. */
void cx_discovery_check_gpu_needs(cx_discovery *discovery, cx_candidate *candidate);
/* A folder below CUDNN_PATH that this user may not enter, or NULL. */
const char *cx_discovery_closed_folder(const cx_discovery *discovery);

/* Why a candidate was or was not taken. */
const char *cx_discovery_reason(const cx_discovery *discovery, const cx_candidate *candidate);
/* The path, if any, whose name gives the wrong version. */
const char *cx_discovery_misnamed_path(const cx_discovery *discovery,
                                       const cx_candidate *candidate);
/* Sets the message for a discovery that selected nothing. */
cx_status cx_discovery_failure(const cx_discovery *discovery);

/* NULL, or why `a` is a better choice than `b`: "is newer". Both must be usable. */
const char *cx_discovery_advantage(const cx_discovery *discovery, const cx_candidate *a,
                                   const cx_candidate *b);

/* For the doctor: loads nothing. Searches every group as cx_load would, or around the installation
 * that it has loaded. Fails with the message that cx_load would give. `mixed_with` is another
 * installation's sub-library in the process, or NULL. */
cx_status cx_diagnose(cx_arena *arena, cx_discovery *discovery, const char **mixed_with);
/* For a discovery that found no good installation: whether the machine has one once `obstacles`,
 * the variables that narrow the search, are unset. If not, `obstacles` is all that are set. */
bool cx_diagnose_variables(const cx_discovery *discovery, cx_strings *obstacles);

#endif
