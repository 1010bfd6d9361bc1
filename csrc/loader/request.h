/* What the user asks for, through the variables. */
#ifndef CX_LOADER_REQUEST_H
#define CX_LOADER_REQUEST_H

#include "loader/load.h"
#include "loader/version.h"

typedef struct {
  cx_device_policy policy;
  const char *cudnn_path; /* NULL when unset, as is `version_text` */
  bool has_search_path;
  const char *version_text;
  cx_version_rules versions;
  double probe_seconds;
  const char *bad_variable; /* the one that a failure is about */
} cx_request;

/* A failure names the variable. Under CX_DEVICE_CPU the others are not read. */
cx_status cx_request_read(cx_arena *arena, cx_request *request);

#endif
