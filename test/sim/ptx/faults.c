/* Reporting faults, and following undefined values to where they matter. Loading one is harmless:
 * compilers copy padding, and load before they know whether the value is wanted. */
#include "machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void ptx_report(machine *m, unsigned lane, const char *format, ...) {
  char text[2 * PTX_MESSAGE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, PTX_MESSAGE, format, arguments);
  va_end(arguments);
  (void)snprintf(text + strlen(text), PTX_MESSAGE,
                 " (%s at line %d, thread %u of block %u,%u,%u in %s)", m->instruction->spelling,
                 m->instruction->line, (unsigned)m->warp->index * WARP_SIZE + lane, m->block[0],
                 m->block[1], m->block[2], m->launch->kernel->name);
  m->launch->report(text);
}

void ptx_stop(machine *m, ptx_outcome outcome) {
  m->outcome = outcome;
  longjmp(m->stop, 1);
}

void ptx_note_undefined(machine *m, const char *source) {
  m->undefined_source = source;
  m->undefined_line = m->instruction->line;
}

void ptx_set_undefined(machine *m, int result, uint32_t lanes, uint32_t undefined) {
  warp *w = m->warp;
  if (!w->any_undefined) {
    if (!(undefined & lanes)) return;
    memset(w->undefined, 0, (size_t)m->program->registers * sizeof *w->undefined);
    w->any_undefined = true;
  }
  w->undefined[result] = (w->undefined[result] & ~lanes) | (undefined & lanes);
}

void ptx_require_defined(machine *m, int operand, uint32_t lanes, const char *use) {
  uint32_t undefined = undefined_lanes(m, operand) & lanes;
  if (!undefined || m->reported_undefined) return;
  m->reported_undefined = true;
  ptx_report(m, (unsigned)__builtin_ctz(undefined), "an undefined value %s; line %d read %s", use,
             m->undefined_line, m->undefined_source);
}
