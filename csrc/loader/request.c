#include "loader/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"

static cx_status read_policy(cx_arena *arena, cx_device_policy *policy) {
  static const char *const names[] = {
      [CX_DEVICE_AUTO] = "auto", [CX_DEVICE_GPU] = "gpu", [CX_DEVICE_CPU] = "cpu"};
  const char *text = cx_variable(arena, "CUDNNX_DEVICE");
  const char *name = text ? cx_lower_case(arena, text) : "auto";
  CX_TRY(cx_arena_status(arena));
  for (int i = 0; i < CX_COUNT(names); i++) {
    *policy = (cx_device_policy)i;
    if (strcmp(name, names[i]) == 0) return CX_OK;
  }
  *policy = CX_DEVICE_AUTO;
  return cx_fail(CX_BAD_INPUT, "CUDNNX_DEVICE is \"%s\": set it to auto, gpu or cpu", text);
}

static cx_status read_probe_seconds(cx_arena *arena, double *seconds) {
  enum { DEFAULT_SECONDS = 30, MAX_SECONDS = 3600 };
  const char *text = cx_variable(arena, "CUDNNX_PROBE_TIMEOUT");
  char *end = NULL;
  *seconds = text ? strtod(text, &end) : DEFAULT_SECONDS;
  if (!text || (!*end && *seconds > 0 && *seconds <= MAX_SECONDS)) return CX_OK;
  return cx_fail(CX_BAD_INPUT,
                 "CUDNNX_PROBE_TIMEOUT is \"%s\": set it to a number of seconds, up to %d", text,
                 MAX_SECONDS);
}

/* Such as "7,8", which reads like a choice. */
static bool contradicts_itself(const cx_version_rules *rules) {
  for (int floor = 0; floor < rules->count; floor++)
    for (int ceiling = 0; ceiling < rules->count; ceiling++)
      if (!rules->at[floor].lower && !rules->at[ceiling].higher &&
          cx_version_compare(rules->at[floor].version, rules->at[ceiling].version) > 0)
        return true;
  return false;
}

static cx_status read_search(cx_arena *arena, cx_request *request) {
  request->cudnn_path = cx_path_variable(arena, "CUDNN_PATH");
  request->has_search_path = cx_variable(arena, "CUDNNX_SEARCH_PATH") != NULL;
  request->bad_variable = "CUDNNX_VERSION";
  request->version_text = cx_variable(arena, "CUDNNX_VERSION");
  if (request->version_text && !cx_version_rules_parse(request->version_text, &request->versions))
    return cx_fail(CX_BAD_INPUT,
                   "CUDNNX_VERSION is \"%s\": write a version or a range, such as 8, 8.9, >=7.6 "
                   "or >=7.6,<9",
                   request->version_text);
  if (contradicts_itself(&request->versions))
    return cx_fail(
        CX_BAD_INPUT,
        "CUDNNX_VERSION is \"%s\", which no version can match: a comma means \"and\", as "
        "in >=7,<=8",
        request->version_text);
  request->bad_variable = "CUDNNX_PROBE_TIMEOUT";
  return read_probe_seconds(arena, &request->probe_seconds);
}

cx_status cx_request_read(cx_arena *arena, cx_request *request) {
  *request = (cx_request){.bad_variable = "CUDNNX_DEVICE"};
  CX_TRY(read_policy(arena, &request->policy));
  cx_status status = request->policy == CX_DEVICE_CPU ? CX_OK : read_search(arena, request);
  CX_TRY(cx_arena_status(arena));
  return status;
}
