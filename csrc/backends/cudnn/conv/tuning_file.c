#include "backends/cudnn/conv/autotune.h"

#include <string.h>

#include "backends/cudnn/errata.h"
#include "base/hash.h"
#include "base/store.h"

/* The file is a row of records, oldest first. Each one's checksum starts from the format's name,
 * so a record of another format reads as a damaged one. */
static const char format[] = "cudnnx tuning 1";
enum { MAX_RECORDS = 8192 };
static const double LOCK_SECONDS = 2;

typedef struct {
  cx_plan_key key;
  cx_tuning_result result;
  uint64_t checksum;
} record;

_Static_assert(sizeof(record) == sizeof(cx_plan_key) + sizeof(cx_tuning_result) + sizeof(uint64_t),
               "a record is hashed, so it must have no padding");

static uint64_t checksum_of(const record *r) {
  return cx_hash(cx_hash_text(CX_HASH_START, format), r, offsetof(record, checksum));
}

static bool is_valid(const record *r) {
  const cx_engine_config *config = &r->result.config;
  return r->checksum == checksum_of(r) && config->index >= 0 &&
         (config->fused == 0 || config->fused == 1) && config->knob_count >= 0 &&
         config->knob_count <= CX_MAX_KNOBS && config->api >= CX_LEGACY_API &&
         config->api <= CX_DEPTHWISE_API;
}

bool cx_read_tuning_result(const void *contents, size_t bytes, const cx_plan_key *key,
                           cx_tuning_result *result) {
  for (size_t count = bytes / sizeof(record); count > 0; count--) {
    const char *stored = (const char *)contents + (count - 1) * sizeof(record);
    if (memcmp(stored, key, sizeof *key) != 0) continue;
    record r;
    memcpy(&r, stored, sizeof r);
    if (!is_valid(&r)) continue;
    *result = r.result;
    return true;
  }
  return false;
}

/* Builds for different CUDA releases number their engines differently, and what wins depends on the
 * errata. */
static const char *file_for(cx_arena *arena, const cx_stream_context *ctx) {
  const char *folder = cx_store_open(arena).folder;
  if (!folder) return NULL;
  const cx_cudnn *cudnn = ctx->cudnn;
  size_t cuda = cudnn->GetCudartVersion ? cudnn->GetCudartVersion() : 0;
  const char *path =
      cx_format(arena, "%s/tuning-%zu-%zu-sm%d-%016llx.v1", folder, cudnn->reported_version, cuda,
                ctx->stream.gpu.capability,
                (unsigned long long)cx_hash_text(cx_errata_hash(ctx), ctx->stream.gpu.name));
  return arena->failed ? NULL : path;
}

static const char *read_records(cx_arena *arena, const char *path, size_t *bytes) {
  const char *contents = cx_file_read(arena, path, MAX_RECORDS * sizeof(record), true, bytes);
  *bytes = contents ? *bytes - *bytes % sizeof(record) : 0;
  return contents ? contents : "";
}

bool cx_find_tuning_result(const cx_stream_context *ctx, const cx_plan_key *key,
                           cx_tuning_result *result) {
  cx_arena arena = {0};
  size_t bytes = 0;
  const char *path = file_for(&arena, ctx);
  const char *contents = path ? read_records(&arena, path, &bytes) : "";
  bool found = cx_read_tuning_result(contents, bytes, key, result);
  cx_arena_release(&arena);
  return found;
}

static void append(cx_arena *arena, const char *path, const record *added) {
  size_t bytes = 0;
  const char *old = read_records(arena, path, &bytes);
  size_t dropped = bytes == MAX_RECORDS * sizeof(record) ? sizeof(record) : 0;
  char *contents = cx_arena_take(arena, bytes + sizeof *added);
  if (!contents || arena->failed) return;
  memcpy(contents, old + dropped, bytes - dropped);
  memcpy(contents + bytes - dropped, added, sizeof *added);
  cx_file_replace(arena, path, contents, bytes - dropped + sizeof *added);
}

void cx_save_tuning_result(const cx_stream_context *ctx, const cx_plan_key *key,
                           const cx_tuning_result *result) {
  cx_arena arena = {0};
  record added = {*key, *result, 0};
  added.checksum = checksum_of(&added);
  const char *path = file_for(&arena, ctx);
  cx_file_lock *lock =
      path ? cx_file_lock_within(&arena, cx_format(&arena, "%s.lock", path), LOCK_SECONDS) : NULL;
  if (lock) {
    append(&arena, path, &added);
    cx_file_unlock(lock);
  }
  cx_arena_release(&arena);
}
