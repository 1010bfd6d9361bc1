/* The reader of tuning results. A checksum would stop the fuzzer at the door, so each input is also
 * tried as the contents of a record that carries the right one. */
#include <string.h>

#include "backends/cudnn/conv/autotune.h"
#include "base/hash.h"
#include "fuzz.h"

typedef struct {
  cx_plan_key key;
  cx_tuning_result result;
  uint64_t checksum;
} record;

static bool read_result(const void *contents, size_t bytes, const cx_plan_key *key) {
  cx_tuning_result result;
  if (!cx_read_tuning_result(contents, bytes, key, &result)) return false;
  const cx_engine_config *config = &result.config;
  EXPECT(config->api >= CX_LEGACY_API && config->api <= CX_DEPTHWISE_API);
  EXPECT(config->index >= 0 && config->knob_count >= 0 && config->knob_count <= CX_MAX_KNOBS);
  EXPECT(config->fused == 0 || config->fused == 1);
  return true;
}

static bool read_sealed(record *stored) {
  uint64_t start = cx_hash_text(CX_HASH_START, "cudnnx tuning 1");
  stored->checksum = cx_hash(start, stored, offsetof(record, checksum));
  return read_result(stored, sizeof *stored, &stored->key);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  record stored = {.result.config.api = CX_GRAPH_API};
  EXPECT(read_sealed(&stored)); /* or else the format has changed, and this target with it */

  memcpy(&stored, data, size < sizeof stored ? size : sizeof stored);
  read_result(data, size, &stored.key);
  if (!read_sealed(&stored)) return 0;
  EXPECT(!read_result(&stored, sizeof stored - 1, &stored.key));
  ((unsigned char *)&stored)[size * 31 % sizeof stored] ^= 1;
  EXPECT(!read_result(&stored, sizeof stored, &stored.key));
  return 0;
}
