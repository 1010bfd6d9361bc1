/* The simulated NVRTC's parts. It poses as the release of its backend, has a real NVRTC compile,
 * and gives the PTX, marked, as its cubin. */
#ifndef SIM_NVRTC_H
#define SIM_NVRTC_H

#include "../os.h"
#include "../services.h"

enum {
  NVRTC_OUT_OF_MEMORY = 1,
  NVRTC_INVALID_INPUT = 3,
  NVRTC_INVALID_PROGRAM = 4,
  NVRTC_INVALID_OPTION = 5,
  NVRTC_COMPILATION = 6,
  NVRTC_BUILTIN_OPERATION_FAILURE = 7,
  NVRTC_NO_NAME_EXPRESSIONS_AFTER_COMPILATION = 8,
  NVRTC_NO_LOWERED_NAMES_BEFORE_COMPILATION = 9,
  NVRTC_NAME_EXPRESSION_NOT_VALID = 10,
  NVRTC_INTERNAL_ERROR = 11,
};

/* It owns its strings. */
typedef struct {
  char **at;
  int count;
} strings;
void add_string(strings *list, const char *text);
void clear_strings(strings *list);

enum { SOURCE, SOURCE_NAME };
typedef struct {
  strings source, headers, header_names, expressions, options;
  int arch;       /* what the real NVRTC is asked for, if it knows it */
  bool assembles; /* for the sake of ptxas's log */
} compilation;

/* What a compilation gives: these, then the lowered name of each expression. */
enum { LOG, PTX, LOWERED_NAMES };

/* real.c */
const char *real_path(void);
int compile_for_real(const compilation *job, strings *results);

/* cache.c */
int compile_cached(const compilation *job, strings *results);

/* program.c */
typedef struct program program;
int supported_archs(int *archs); /* gives how many; the list may be NULL */
int read_cubin(const char *function, const program *compiled, size_t *size, char *to);

/* release.c */
extern const int release_version;

#endif
