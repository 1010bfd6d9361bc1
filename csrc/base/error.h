/* The one error convention: a function returns a status, and its thread keeps the message. */
#ifndef CX_BASE_ERROR_H
#define CX_BASE_ERROR_H

typedef enum {
  CX_OK = 0,
  CX_BAD_INPUT,   /* the caller's arguments are wrong */
  CX_UNSUPPORTED, /* this way of doing it was refused; another may work */
  CX_NO_MEMORY,
  CX_FAILED
} cx_status;

#if defined(__MINGW32__)
#define CX_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#elif defined(__GNUC__)
#define CX_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define CX_PRINTF(text, first)
#endif

/* Messages carry no "cudnnx:" prefix; the binding adds it. An argument may be cx_message(). */
void cx_set_message(const char *format, ...) CX_PRINTF(1, 2);
const char *cx_message(void);

/* A macro, so that static analysis sees which status comes back. */
#define cx_fail(status, ...) (cx_set_message(__VA_ARGS__), (status))

#define CX_TRY(call)                                                                               \
  do {                                                                                             \
    cx_status tried_ = (call);                                                                     \
    if (tried_ != CX_OK) return tried_;                                                            \
  } while (0)

/* The most telling failure of several attempts: the first lack of memory, or else the first. */
typedef struct {
  cx_status status;
  char reason[1536];
} cx_failure;

/* Takes an attempt's status, which may be CX_OK, and the current message. */
void cx_note_failure(cx_failure *failure, cx_status status);
/* Makes its reason the current message again. CX_OK if nothing failed. */
cx_status cx_report_failure(const cx_failure *failure);

#define CX_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

#endif
