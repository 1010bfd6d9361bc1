#include "backends/cudnn/layers.h"

typedef struct {
  double size, alpha, beta, k;
} lrn_key;

static cx_status create_lrn(cx_lane *lane, const void *key, void **descriptor) {
  const lrn_key *wanted = key;
  CX_TRY(CX_CUDNN(lane->cudnn, CreateLRNDescriptor, (cx_lrn_desc *)descriptor));
  return CX_CUDNN(lane->cudnn, SetLRNDescriptor, *descriptor, (unsigned)wanted->size, wanted->alpha,
                  wanted->beta, wanted->k);
}

static void release_lrn(void *lane, void *descriptor) {
  ((cx_lane *)lane)->cudnn->DestroyLRNDescriptor(descriptor);
}

static cx_status lrn_part(cx_lane *lane, const cx_flow_part *part, void *descriptor) {
  const cx_enum mode = CX_CUDNN_LRN_CROSS_CHANNEL_DIM1;
  if (!part->dy)
    return CX_CUDNN(lane->cudnn, LRNCrossChannelForward, lane->handle, descriptor, mode, &part->one,
                    part->input, part->x, &part->zero, part->output, part->y);
  return CX_CUDNN(lane->cudnn, LRNCrossChannelBackward, lane->handle, descriptor, mode, &part->one,
                  part->output, part->y, part->output, part->dy, part->input, part->x, &part->zero,
                  part->input, part->dx);
}

cx_status cx_legacy_lrn(cx_lane *lane, const cx_lrn *lrn) {
  static const cx_descriptor_kind kind = {sizeof(lrn_key), create_lrn, release_lrn};
  lrn_key key = {lrn->size, lrn->alpha, lrn->beta, lrn->k};
  void *descriptor;
  CX_TRY(cx_describe(lane, &kind, &key, &descriptor));
  return cx_for_each_part(lane, &lrn->flow, lrn_part, descriptor);
}
