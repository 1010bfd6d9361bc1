#include "ops/transfer.h"

#include <stdio.h>

/* Uploads go in chunks, so that packing one overlaps with sending the one before. */
enum { UPLOAD_CHUNK_BYTES = 4 << 20, STAGING_BYTES = 64 << 20 };

cx_status cx_visit_begin(cx_visit *visit, cx_lane *lane) {
  *visit =
      (cx_visit){lane, false, lane->workspace_in_use, lane->temporaries.used, lane->pinned.used};
  return cx_lane_enter(lane, &visit->switched);
}

/* cuDNN reports a fault in earlier work as its own failure. The driver knows better. */
static void add_drivers_view(cx_lane *lane) {
  char first[2048];
  (void)snprintf(first, sizeof first, "%s", cx_message());
  if (cx_lane_synchronize(lane) != CX_OK) cx_set_message("%s. Then %s", first, cx_message());
}

cx_status cx_visit_end(const cx_visit *visit, cx_status status) {
  cx_lane *lane = visit->lane;
  if (status == CX_FAILED) add_drivers_view(lane);
  lane->workspace_in_use = visit->workspace_in_use;
  lane->temporaries.used = visit->temporaries;
  lane->pinned.used = visit->pinned;
  cx_lane_leave(lane, visit->switched);
  return status;
}

typedef struct {
  cx_lane *lane;
  bool upward;
  char *memory;
  size_t capacity, used;
} staging;

static cx_status move_chunk(staging *s, const cx_view *host, const cx_view *device) {
  cx_lane *lane = s->lane;
  size_t bytes = cx_bytes(device);
  if (s->used + bytes > s->capacity) {
    CX_TRY(cx_lane_synchronize(lane));
    s->used = 0;
  }
  cx_view packed =
      cx_contiguous_view(s->memory + s->used, device->type, CX_HOST, host->rank, host->size);
  if (s->upward) {
    s->used += bytes;
    lane->pinned_in_flight = lane->pinned.used;
    CX_TRY(cx_cpu_engine.blend(NULL, 1, host, 0, &packed));
    return CX_DRIVER(lane->driver, MemcpyHtoDAsync, (uintptr_t)device->data, packed.data, bytes,
                     lane->stream);
  }
  CX_TRY(CX_DRIVER(lane->driver, MemcpyDtoHAsync, packed.data, (uintptr_t)device->data, bytes,
                   lane->stream));
  CX_TRY(cx_lane_synchronize(lane));
  return cx_cpu_engine.blend(NULL, 1, &packed, 0, host);
}

/* `device` is contiguous. */
static cx_status move_chunks(staging *s, const cx_view *host, const cx_view *device, int d) {
  size_t most = s->upward ? UPLOAD_CHUNK_BYTES : STAGING_BYTES, bytes = cx_bytes(device);
  if (bytes <= most) return move_chunk(s, host, device);
  int64_t size = device->size[d], piece = (int64_t)(most / (bytes / (size_t)size));
  if (piece == 0) piece = 1;
  for (int64_t first = 0; first < size; first += piece) {
    int64_t length = size - first < piece ? size - first : piece;
    cx_view near = cx_narrow(host, d, first, length), far = cx_narrow(device, d, first, length);
    CX_TRY(move_chunks(s, &near, &far, d + 1));
  }
  return CX_OK;
}

static cx_status cross(cx_lane *lane, bool upward, const cx_view *host, const cx_view *device) {
  size_t bytes = cx_bytes(device);
  staging s = {lane, upward, NULL, bytes < STAGING_BYTES ? bytes : STAGING_BYTES, 0};
  void *memory;
  CX_TRY(cx_lane_pinned(lane, s.capacity, &memory));
  s.memory = memory;
  return move_chunks(&s, host, device, 0);
}

cx_status cx_transfer(cx_lane *lane, const cx_view *from, const cx_view *to) {
  if (from->device == to->device) return lane->engine->blend(lane, 1, from, 0, to);
  bool upward = from->device == CX_HOST;
  const cx_view *host = upward ? from : to, *device = upward ? to : from;
  if (cx_is_contiguous(device)) return cross(lane, upward, host, device);

  cx_view dense; /* the GPU rearranges far faster than the host would */
  CX_TRY(cx_lane_temporary_like(lane, device, false, &dense));
  if (!upward) CX_TRY(lane->engine->blend(lane, 1, device, 0, &dense));
  CX_TRY(cross(lane, upward, host, &dense));
  return upward ? lane->engine->blend(lane, 1, &dense, 0, device) : CX_OK;
}
