#include "ops/layer_io.h"
#include "ops/layers.h"

typedef struct {
  const cx_softmax *softmax;
  int64_t size[3]; /* samples, classes, places */
} softmax_job;

static cx_status run_softmax(cx_lane *lane, void *arguments) {
  const softmax_job *job = arguments;
  cx_softmax folded = {cx_reshaped_flow(&job->softmax->flow, 3, job->size), job->softmax->log};
  return lane->engine->softmax(lane, &folded);
}

cx_status cx_apply_softmax(cx_context *context, cx_softmax *softmax, int spatial,
                           bool over_whole_sample) {
  cx_flow *flow = &softmax->flow;
  const cx_view *x = &flow->x;
  int batched_rank = spatial == 2 && x->rank <= 2 ? 2 : spatial + 2;
  CX_TRY(cx_expect_batch_or_sample(x, batched_rank));
  CX_TRY(cx_check_flow(flow, x->size));
  cx_batch_flow(flow, batched_rank);
  int64_t places = cx_plane_elements(x);
  softmax_job job = {softmax, {x->size[0], x->size[1], places}};
  if (over_whole_sample) {
    job.size[1] *= places;
    job.size[2] = 1;
  }
  if (cx_is_backward(flow)) flow->x = (cx_view){0};
  return cx_run_flow(context, flow, 0, run_softmax, &job);
}
