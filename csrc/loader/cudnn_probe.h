/* What a file is, and whether it loads: all that does not depend on the GPU or on the user. */
#ifndef CX_LOADER_CUDNN_PROBE_H
#define CX_LOADER_CUDNN_PROBE_H

#include "loader/machine.h"
#include "loader/search/probe.h"
#include "loader/search/search.h"
#include "loader/search/version.h"

typedef struct {
  cx_version version;
  int cuda;                   /* the release it was built for (12020 for 12.2), or 0 */
  cx_strings sublibs;         /* their resolved paths */
  const char *error;          /* why it cannot be used, or NULL */
  const char *foreign_sublib; /* another installation's, which GPU work would open */
  bool unreadable;
  bool tried; /* false if only its files were read */
  cx_question question;
} cx_verdict;

/* The finder must be this installation's. The probe starts CUDA only if the installation fits the
 * machine. */
cx_verdict cx_verdict_of(cx_prober *prober, const cx_finder *finder, const cx_machine *machine,
                         const char *path, const char *found_as, bool retry_errors);
cx_verdict cx_verdict_from(cx_arena *arena, const cx_record *answer);

/* What the probe runs. `summary` is from cx_machine_summary. */
void cx_probe_cudnn(cx_arena *arena, const char *path, const char *found_as, const char *summary,
                    cx_record *answer);

#endif
