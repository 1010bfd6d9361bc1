#include "loader/cudnn_support.h"

#include <limits.h>

/* The compute capabilities that each release has code for; the first row that applies counts.
 * Code for one GPU also runs on later ones of its generation, hence the nines. Only 9, built for
 * CUDA 12 or later, is supported on GPUs that are newer than itself. */
static const struct {
  cx_version first;
  int first_cuda, lowest, highest;
} gpu_ranges[] = {
    {{2, {9, 11}}, 0, 75, INT_MAX}, {{2, {9, 0}}, 12000, 50, INT_MAX}, {{2, {9, 0}}, 0, 50, 99},
    {{2, {8, 9}}, 11000, 50, 99},   {{2, {8, 7}}, 12000, 50, 99},      {{2, {8, 6}}, 11000, 35, 99},
    {{2, {8, 0}}, 11000, 35, 89},   {{2, {7, 0}}, 0, 30, 79},          {{2, {0, 0}}, 0, 30, 69},
};

static const struct {
  cx_version version;
  const char *defect;
} known_bad[] = {
    {{3, {9, 10, 0}}, "its enumerations are numbered differently from every other release's"},
};

cx_version cx_version_decode(size_t reported) {
  size_t unit = reported >= 10000 ? 10000 : 1000;
  return (cx_version){
      CX_VERSION_FIELDS,
      {(int)(reported / unit % 10000), (int)(reported % unit / 100), (int)(reported % 100)}};
}

cx_status cx_version_check_supported(cx_arena *arena, cx_version version) {
  static const cx_version oldest = {3, {5, 0, 5}}, newest = {1, {9}};
  bool too_old = cx_version_compare(version, oldest) < 0;
  if (!too_old && cx_version_compare(version, newest) <= 0) return CX_OK;
  return cx_fail(CX_UNSUPPORTED, "cuDNN %s is not supported: too %s",
                 cx_version_text(arena, version), too_old ? "old" : "new");
}

static const char *gpu_refusal(cx_arena *arena, const cx_gpu *gpu, cx_version version, int cuda,
                               bool *too_new) {
  int row = 0;
  while (cx_version_compare(version, gpu_ranges[row].first) < 0 ||
         (cuda && cuda < gpu_ranges[row].first_cuda))
    row++;
  bool too_old = gpu->capability < gpu_ranges[row].lowest;
  *too_new = gpu->capability > gpu_ranges[row].highest;
  if (!too_old && !*too_new) return NULL;
  int limit = too_old ? gpu_ranges[row].lowest : gpu_ranges[row].highest;
  const char *range = too_old ? cx_format(arena, "from %d.%d", limit / 10, limit % 10)
                              : cx_format(arena, "up to %d.x", limit / 10);
  return cx_format(arena, "cuDNN %s cannot serve the %s (compute capability %d.%d), only GPUs %s",
                   cx_version_text(arena, version), gpu->name, gpu->capability / 10,
                   gpu->capability % 10, range);
}

cx_fit cx_fit_of(cx_arena *arena, const cx_machine *machine, cx_version version, int cuda,
                 bool allow_ptx) {
  cx_fit fit = {0};
  if (version.known < CX_VERSION_FIELDS) return fit;
  int served = 0;
  for (int i = 0; i < machine->gpus.count; i++) {
    bool too_new;
    const char *refusal = gpu_refusal(arena, &machine->gpus.at[i], version, cuda, &too_new);
    served += !refusal || (too_new && allow_ptx);
    fit.compiles_ptx |= too_new;
    if (!fit.warning) fit.warning = refusal;
  }
  if (machine->gpus.count)
    fit.refusal = served ? cx_driver_refusal(arena, machine->driver_version, cuda) : fit.warning;
  for (int i = 0; i < CX_COUNT(known_bad); i++)
    if (cx_version_compare(version, known_bad[i].version) == 0)
      fit.warning = cx_format(arena, "cuDNN %s is a known-bad release: %s",
                              cx_version_text(arena, version), known_bad[i].defect);
  return fit;
}
