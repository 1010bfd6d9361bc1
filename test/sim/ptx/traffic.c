/* What a warp's request would cost, by the rules of the CUDA programming guide. */
#include "machine.h"

enum { SECTOR_BYTES = 32, BANKS = 32, BANK_BYTES = 4 };

/* Lists the different units of memory in which the lanes start. Rising addresses need no search. */
static int distinct_units(const uint64_t *addresses, uint32_t lanes, unsigned unit_bytes,
                          uint64_t units[WARP_SIZE]) {
  int count = 0;
  uint64_t highest = 0;
  EACH_LANE(lane, lanes) {
    uint64_t unit = addresses[lane] / unit_bytes;
    int later = unit > highest ? 0 : count;
    while (later && units[later - 1] != unit) later--;
    if (!later) units[count++] = unit;
    if (unit > highest) highest = unit;
  }
  return count;
}

void ptx_count_global(ptx_traffic *traffic, const uint64_t *addresses, uint32_t lanes, int bytes) {
  uint64_t sectors[WARP_SIZE];
  traffic->requests++;
  traffic->sectors += (uint64_t)distinct_units(addresses, lanes, SECTOR_BYTES, sectors);
  traffic->bytes += (uint64_t)(bytes * __builtin_popcount(lanes));
  traffic->widths[__builtin_ctz((unsigned)bytes)]++;
}

/* Wide accesses are served half or a quarter of a warp at a time. Each further pass is a conflict.
 */
void ptx_count_shared(ptx_counters *counters, const uint64_t *addresses, uint32_t lanes,
                      int bytes) {
  int together = bytes > BANK_BYTES ? BANKS * BANK_BYTES / bytes : WARP_SIZE;
  counters->shared_requests++;
  for (int first = 0; first < WARP_SIZE; first += together) {
    uint64_t words[WARP_SIZE];
    uint32_t served = lanes & (uint32_t)zero_extend(UINT32_MAX, together) << first;
    uint8_t in_bank[BANKS] = {0}, passes = 1;
    for (int i = distinct_units(addresses, served, BANK_BYTES, words); i--;)
      if (++in_bank[words[i] % BANKS] > passes) passes++;
    counters->bank_conflicts += passes - 1U;
  }
}
