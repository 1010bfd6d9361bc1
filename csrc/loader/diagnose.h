/* The doctor's view of loading. It loads nothing itself. */
#ifndef CX_LOADER_DIAGNOSE_H
#define CX_LOADER_DIAGNOSE_H

#include "loader/survey.h"

/* Surveys every group as cx_load would, or around the copy that it has loaded. Fails with the
 * message that cx_load would give. `mixed_with` is another copy's part in the process, or NULL. */
cx_status cx_diagnose(cx_arena *arena, cx_survey *survey, const char **mixed_with);
/* For a survey that found no good copy: whether the machine has one once `obstacles`, the
 * variables that narrow the search, are unset. If not, `obstacles` is all that are set. */
bool cx_diagnose_variables(const cx_survey *survey, cx_strings *obstacles);

#endif
