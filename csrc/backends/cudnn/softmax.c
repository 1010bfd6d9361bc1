#include "backends/cudnn/layers.h"

typedef struct {
  cx_enum algorithm, mode;
} softmax_settings;

static cx_status softmax_part(cx_lane *lane, const cx_flow_part *part, void *settings) {
  const softmax_settings *how = settings;
  if (!part->dy)
    return CX_CUDNN(lane->cudnn, SoftmaxForward, lane->handle, how->algorithm, how->mode,
                    &part->one, part->input, part->x, &part->zero, part->output, part->y);
  return CX_CUDNN(lane->cudnn, SoftmaxBackward, lane->handle, how->algorithm, how->mode, &part->one,
                  part->output, part->y, part->output, part->dy, &part->zero, part->input,
                  part->dx);
}

cx_status cx_legacy_softmax(cx_lane *lane, const cx_softmax *softmax) {
  bool one_place = softmax->flow.y.size[2] == 1;
  softmax_settings settings = {softmax->log ? CX_CUDNN_SOFTMAX_LOG : CX_CUDNN_SOFTMAX_ACCURATE,
                               one_place ? CX_CUDNN_SOFTMAX_MODE_INSTANCE
                                         : CX_CUDNN_SOFTMAX_MODE_CHANNEL};
  return cx_for_each_part(lane, &softmax->flow, softmax_part, &settings);
}
