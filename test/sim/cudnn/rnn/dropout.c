/* Dropout descriptors. As in cuDNN, the generator lives in the caller's device memory. */
#include "rnn.h"

#include <math.h>

SIM_DESCRIPTOR(Dropout, sim_dropout_desc, sim_dropout_kind)

enum { STATES_BYTES = 4096, SEEDED = 0x5EED };

/* It sits at the far end of the states, so that a short copy of them loses it. */
typedef struct {
  uint64_t mark, position;
} generator;

typedef struct {
  const void *states;
  uint64_t seed;
} seeding;

static generator *generator_in(const void *states) {
  char *bytes = sim_bytes(states, STATES_BYTES);
  return bytes ? (generator *)(bytes + STATES_BYTES) - 1 : NULL;
}

static void seed_states(const void *data) {
  const seeding *job = data;
  generator *found = generator_in(job->states);
  if (!found) return;
  *found = (generator){SEEDED, job->seed};
  sim_mark_written(job->states, STATES_BYTES);
}

void sim_draw_mask(const void *states, double probability, double *mask, int64_t count) {
  generator *found = generator_in(states);
  if (!found) return;
  if (found->mark != SEEDED) sim_driver()->violation("dropout", "the states were never seeded");
  for (int64_t i = 0; i < count; i++) {
    found->position = found->position * 6364136223846793005U + 1442695040888963407U;
    bool kept = ldexp((double)(found->position >> 11), -53) >= probability;
    mask[i] = kept ? 1 / (1 - probability) : 0;
  }
}

int sim_check_dropout_states(const void *states) {
  return sim_device_range("the dropout states", states, STATES_BYTES);
}

int cudnnDropoutGetStatesSize(const sim_handle *handle, size_t *bytes) {
  SIM_ENTER_WITH(handle);
  *bytes = STATES_BYTES;
  return 0;
}

int cudnnSetDropoutDescriptor(sim_dropout_desc *desc, const sim_handle *handle, float probability,
                              void *states, size_t bytes, unsigned long long seed) {
  SIM_ENTER_WITH(handle);
  SIM_TRY(sim_check(desc, sim_dropout_kind));
  SIM_REQUIRE(probability >= 0 && probability <= 1, "a probability of %g", probability);
  if (states) {
    if (bytes < STATES_BYTES) return sim_misuse(SIM_INVALID_VALUE, "the states are too short");
    SIM_TRY(sim_check_dropout_states(states));
    SIM_TRY(sim_launch(handle, seed_states, &(seeding){states, seed}, sizeof(seeding)));
    desc->states = states;
  }
  desc->set = true;
  desc->probability = probability;
  return 0;
}
