#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 8192 };

static _Thread_local char message[MESSAGE_BYTES];

void cx_set_message(const char *format, ...) {
  char next[MESSAGE_BYTES]; /* apart, because an argument may be the current message */
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(next, sizeof next, format, arguments);
  va_end(arguments);
  memcpy(message, next, strlen(next) + 1);
}

const char *cx_message(void) {
  return message;
}

void cx_note_failure(cx_failure *failure, cx_status status) {
  if (status == failure->status || (failure->status != CX_OK && status != CX_NO_MEMORY)) return;
  failure->status = status;
  snprintf(failure->reason, sizeof failure->reason, "%.*s", (int)sizeof failure->reason - 1,
           message);
}

cx_status cx_report_failure(const cx_failure *failure) {
  return failure->status == CX_OK ? CX_OK : cx_fail(failure->status, "%s", failure->reason);
}
