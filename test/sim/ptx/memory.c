/* Loads, stores and atomics, in every state space. */
#include "machine.h"

#include <string.h>

static const char *const space_names[] = {"global", "shared", "local", "parameter", "constant"};

/* Where each lane of one request goes. */
typedef struct {
  ptx_row addresses; /* generic */
  char *data[WARP_SIZE];
  bool *written[WARP_SIZE]; /* NULL where all counts as written */
  uint32_t in[GENERIC];     /* the lanes in each space */
} request;

_Noreturn static void refuse(machine *m, unsigned lane, ptx_outcome outcome, int space,
                             const char *fault) {
  const ptx_instruction *it = m->instruction;
  ptx_report(m, lane, "an access of %d bytes to %s memory %s", it->type.bits / 8 * it->elements,
             space_names[space], fault);
  ptx_stop(m, outcome);
}

static bool holds(const ptx_region *region, uint64_t address, size_t bytes) {
  return address - region->start < region->bytes &&
         bytes <= region->bytes - (address - region->start);
}

/* A function's parameters are local, and a module's variables may be .global or .const. */
static bool reaches(const ptx_instruction *it, int space) {
  if (it->opcode != OP_LOAD && (space == PARAMETER || it->space == MODULE)) return false;
  return it->space == GENERIC || it->space == space || (it->space == GLOBAL && space == MODULE) ||
         (it->space == PARAMETER && space == LOCAL);
}

/* For local memory, the region of the first lane. */
static ptx_region variable_at(const machine *m, int space, uint64_t address) {
  const ptx_layout *layout =
      space == MODULE ? &m->program->module->layout : &m->program->layouts[space];
  uint64_t index = ((address - WINDOW(space)) >> VARIABLE_SHIFT) - 1;
  if (index >= (uint64_t)layout->count) return (ptx_region){0};
  ptx_extent variable = layout->variables[index];
  if (space == SHARED && !variable.bytes) variable.bytes = m->launch->dynamic_shared;
  char *const data[] = {NULL, m->shared, m->warp->local, (char *)m->launch->arguments,
                        m->program->module->data};
  bool *const written[] = {NULL, m->shared_written, m->warp->local_written, NULL, NULL};
  return (ptx_region){address - STORAGE_OFFSET(address) + variable.offset, variable.bytes,
                      data[space] + variable.offset,
                      written[space] ? written[space] + variable.offset : NULL};
}

static ptx_region region_at(machine *m, unsigned lane, uint64_t address, size_t bytes) {
  int space = (int)(address >> SPACE_SHIFT);
  if (space >= GENERIC || !reaches(m->instruction, space))
    refuse(m, lane, PTX_ILLEGAL_ADDRESS, m->instruction->space % GENERIC,
           "is out of bounds: the address is in another state space");
  if (space != GLOBAL) {
    ptx_region variable = variable_at(m, space, address);
    if (holds(&variable, address, bytes)) return variable;
    refuse(m, lane, PTX_ILLEGAL_ADDRESS, space, "is out of bounds");
  }
  if (holds(&m->region, address, bytes)) return m->region;
  const char *fault = m->launch->find_region(address, &m->region);
  if (!fault && !holds(&m->region, address, bytes)) fault = "is out of bounds";
  if (fault) refuse(m, lane, PTX_ILLEGAL_ADDRESS, GLOBAL, fault);
  return m->region;
}

static void locate(machine *m, uint32_t lanes, size_t bytes, request *r) {
  const ptx_instruction *it = m->instruction;
  const uint64_t *base = row_of(m, it->base);
  size_t frame = m->launch->kernel->local_bytes;
  ptx_region region = {0};
  memset(r->in, 0, sizeof r->in);
  EACH_LANE(lane, lanes) {
    uint64_t address = base[lane] + it->offset;
    if (it->space == SHARED) address = WINDOW(SHARED) | (uint32_t)address;
    if (!holds(&region, address, bytes)) region = region_at(m, lane, address, bytes);
    int space = (int)(address >> SPACE_SHIFT);
    if (address & (bytes - 1)) refuse(m, lane, PTX_MISALIGNED, space, "is misaligned");
    size_t offset = address - region.start + (space == LOCAL ? lane * frame : 0);
    r->addresses[lane] = address;
    r->data[lane] = region.data + offset;
    r->written[lane] = region.written ? region.written + offset : NULL;
    r->in[space] |= 1U << lane;
  }
}

/* The host is little-endian, as a GPU is. Constant sizes let the compiler use plain moves. */
static inline uint64_t read_bits(const void *from, size_t width) {
  uint64_t value = 0;
  if (width == 4) return memcpy(&value, from, 4), value;
  if (width == 8) return memcpy(&value, from, 8), value;
  if (width == 2) return memcpy(&value, from, 2), value;
  return *(const uint8_t *)from;
}

static inline void write_bits(void *to, uint64_t value, size_t width) {
  if (width == 4)
    memcpy(to, &value, 4);
  else if (width == 8)
    memcpy(to, &value, 8);
  else if (width == 2)
    memcpy(to, &value, 2);
  else
    *(uint8_t *)to = (uint8_t)value;
}

/* One written byte is enough: a word may hold padding, or the neighbour of a half. */
static void load(machine *m, const request *r, uint32_t lanes, int element) {
  const ptx_instruction *it = m->instruction;
  ptx_type type = it->type;
  size_t width = type.bits / 8, offset = width * (size_t)element;
  uint64_t *result = m->warp->registers[it->results[element]];
  uint32_t unwritten = 0;
  EACH_LANE(lane, lanes) {
    result[lane] = extend(read_bits(r->data[lane] + offset, width), type);
    if (r->written[lane] && !read_bits(r->written[lane] + offset, width)) unwritten |= 1U << lane;
  }
  if (m->launch->allow_unwritten) unwritten &= ~r->in[GLOBAL];
  if (unwritten)
    ptx_note_undefined(m, unwritten & r->in[GLOBAL]   ? "unwritten global memory"
                          : unwritten & r->in[SHARED] ? "unwritten shared memory"
                                                      : "unwritten local memory");
  ptx_set_undefined(m, it->results[element], lanes, unwritten);
}

static inline void store_lane(const request *r, unsigned lane, size_t offset, size_t width,
                              uint64_t value, bool defined) {
  write_bits(r->data[lane] + offset, value, width);
  if (r->written[lane])
    write_bits(r->written[lane] + offset, defined ? 0x0101010101010101U : 0, width);
}

/* The lanes in which an element may be a struct's padding: it is only copied, with real data. */
static uint32_t maybe_padding(const machine *m, int element) {
  const ptx_instruction *it = m->instruction;
  uint32_t lanes = 0;
  for (int i = 0; it->loaded_sources >> element & 1 && i < it->elements; i++)
    lanes |= ~undefined_lanes(m, it->sources[i]);
  return lanes;
}

static void store(machine *m, const request *r, uint32_t lanes, int element) {
  int source = m->instruction->sources[element];
  size_t width = m->instruction->type.bits / 8, offset = width * (size_t)element;
  const uint64_t *values = row_of(m, source);
  uint32_t global = (r->in[GLOBAL] | r->in[MODULE]) & ~maybe_padding(m, element);
  ptx_require_defined(m, source, global, "is stored in global memory");
  uint32_t defined = ~undefined_lanes(m, source) | global;
  EACH_LANE(lane, lanes) store_lane(r, lane, offset, width, values[lane], defined >> lane & 1);
}

/* Lane by lane, since each must see what the one before has left. */
static void update(machine *m, const request *r, uint32_t lanes) {
  const ptx_instruction *it = m->instruction;
  for (int i = 0; i < 2; i++) ptx_require_defined(m, it->sources[i], lanes, "is used in an atomic");
  EACH_LANE(lane, lanes) {
    uint64_t b = row_of(m, it->sources[0])[lane], c = row_of(m, it->sources[1])[lane];
    load(m, r, 1U << lane, 0);
    if (it->variant != ATOM_EXCH)
      ptx_require_defined(m, it->results[0], 1U << lane, "is updated by an atomic");
    uint64_t old = row_of(m, it->results[0])[lane];
    uint64_t value = ptx_atomic_result(it, old, b, c, !(r->in[SHARED] >> lane & 1));
    store_lane(r, lane, 0, it->type.bits / 8, value, true);
  }
}

/* Whether a lane stores other bits than the ones that will be there when its turn comes. */
static bool changes(const machine *m, const request *r, unsigned lane) {
  const ptx_instruction *it = m->instruction;
  size_t width = it->type.bits / 8;
  for (int i = 0; i < it->elements; i++)
    if (read_bits(r->data[lane] + width * (size_t)i, width) !=
        zero_extend(row_of(m, it->sources[i])[lane], it->type.bits))
      return true;
  return false;
}

static void watch_shared(machine *m, const request *r, size_t bytes) {
  const ptx_instruction *it = m->instruction;
  size_t width = it->type.bits / 8;
  ptx_count_shared(m->counters, r->addresses, r->in[SHARED], (int)bytes);
  EACH_LANE(lane, r->in[SHARED]) {
    bool stores = it->opcode == OP_STORE;
    ptx_check_race(m, lane, STORAGE_OFFSET(r->addresses[lane]), bytes,
                   !stores || changes(m, r, lane));
    for (int i = 0; stores && i < it->elements; i++)
      write_bits(r->data[lane] + width * (size_t)i, row_of(m, it->sources[i])[lane], width);
  }
}

/* Most of a small kernel's loads are of its parameters, the same in every lane. */
static void load_parameter(machine *m, size_t bytes) {
  const ptx_instruction *it = m->instruction;
  request r;
  locate(m, 1, bytes, &r);
  size_t width = it->type.bits / 8;
  for (int i = 0; i < it->elements; i++) {
    uint64_t value = extend(read_bits(r.data[0] + width * (size_t)i, width), it->type);
    uint64_t *result = m->warp->registers[it->results[i]];
    for (int lane = 0; lane < WARP_SIZE; lane++) result[lane] = value;
    ptx_set_undefined(m, it->results[i], UINT32_MAX, 0);
  }
}

void ptx_access(machine *m, uint32_t lanes) {
  const ptx_instruction *it = m->instruction;
  size_t bytes = (size_t)it->type.bits / 8 * it->elements;
  if (it->base < 0 && row_of(m, it->base)[0] >> SPACE_SHIFT == PARAMETER &&
      lanes == m->warp->alive) {
    load_parameter(m, bytes);
    return;
  }
  ptx_require_defined(m, it->base, lanes, "is used as an address");
  request r;
  locate(m, lanes, bytes, &r);
  ptx_counters *counters = m->counters;
  if (r.in[SHARED]) watch_shared(m, &r, bytes);
  if (r.in[LOCAL] && it->space != PARAMETER) counters->local_requests++;
  if (r.in[GLOBAL])
    ptx_count_global(it->opcode == OP_LOAD    ? &counters->loads
                     : it->opcode == OP_STORE ? &counters->stores
                                              : &counters->atomics,
                     r.addresses, r.in[GLOBAL], (int)bytes);
  if (it->opcode == OP_ATOMIC) update(m, &r, lanes);
  for (int i = 0; it->opcode == OP_LOAD && i < it->elements; i++) load(m, &r, lanes, i);
  for (int i = 0; it->opcode == OP_STORE && i < it->elements; i++) store(m, &r, lanes, i);
}

void ptx_copy_local(machine *m, uint32_t lanes) {
  const ptx_instruction *it = m->instruction;
  warp *w = m->warp;
  EACH_LANE(lane, lanes) {
    size_t frame = lane * m->launch->kernel->local_bytes;
    size_t to = frame + it->copy_to, from = frame + it->offset;
    memcpy(w->local + to, w->local + from, (size_t)it->length);
    memcpy(w->local_written + to, w->local_written + from, (size_t)it->length);
  }
}
