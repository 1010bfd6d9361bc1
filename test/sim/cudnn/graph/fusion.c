/* Reads an operation graph as one convolution, followed by up to two additions and an activation.
 */
#include "graph.h"

#include <float.h>

static const graph_tensor *output_of(const graph_operation *operation) {
  if (operation->kind == KIND_BACKWARD_DATA) return &operation->x;
  return operation->kind == KIND_BACKWARD_FILTER ? &operation->w : &operation->y;
}

static bool same_tensor(const graph_tensor *a, const graph_tensor *b) {
  return a->tensor.type == b->tensor.type && a->is_virtual == b->is_virtual &&
         sim_same_sizes(&a->tensor, &b->tensor) && sim_same_strides(&a->tensor, &b->tensor);
}

/* An id stands for one tensor, which at most one operation writes, and not one that reads it. */
static int check_ids(const graph_operation *operations, int count) {
  for (int i = 0; i < count * 3; i++) {
    for (int j = 0; j < i; j++) {
      const graph_operation *first = &operations[i / 3], *second = &operations[j / 3];
      const graph_tensor *a = (const graph_tensor *[]){&first->x, &first->w, &first->y}[i % 3];
      const graph_tensor *b = (const graph_tensor *[]){&second->x, &second->w, &second->y}[j % 3];
      if (!a->tensor.rank || !b->tensor.rank || a->id != b->id) continue;
      int writers = (a == output_of(first)) + (b == output_of(second));
      SIM_REQUIRE(same_tensor(a, b), "id %d names two different tensors", (int)a->id);
      SIM_REQUIRE(writers < (first == second ? 1 : 2), "id %d is written twice", (int)a->id);
    }
  }
  return 0;
}

static int take_operand(graph_problem *problem, int operand, const graph_tensor *tensor) {
  SIM_REQUIRE(!tensor->is_virtual, "tensor %d needs memory, but is virtual", (int)tensor->id);
  problem->operands[operand].id = tensor->id;
  problem->operands[operand].alignment = tensor->alignment;
  return 0;
}

static const graph_operation *reader_of(const graph_operations *graph, int64_t id) {
  for (int i = 0; i < COUNT(&graph->problem, GRAPH_OPERATIONS); i++) {
    const graph_operation *each = &graph->operations[i];
    bool reads = each->x.id == id || (each->w.tensor.rank && each->w.id == id);
    if (each->kind == KIND_APPLY && reads) return each;
  }
  return NULL;
}

static bool take_activation(sim_conv *conv, const graph_operation *step) {
  const graph_pointwise *pointwise = &step->pointwise;
  bool clips = COUNT(pointwise, POINTWISE_UPPER_CLIP) && pointwise->upper_clip < FLT_MAX;
  int relu = clips ? SIM_CLIPPED_RELU : SIM_RELU;
  const int modes[] = {relu, SIM_TANH, SIM_SIGMOID};
  conv->activates = true;
  conv->activation = (sim_activation){.mode = modes[pointwise->mode - POINTWISE_RELU],
                                      .propagates_nan = pointwise->propagates_nan,
                                      .coefficient = pointwise->upper_clip};
  return step->alpha == 1 && pointwise->lower_clip == 0 && pointwise->lower_slope == 0;
}

/* Folds in a step that reads the tensor. Gives up, through the fusion, on what it cannot express.
 */
static int take_step(graph_problem *problem, const graph_operation *step,
                     const graph_tensor *input) {
  sim_conv *conv = &problem->conv;
  bool known = input->is_virtual && !conv->activates && conv->pass == SIM_FORWARD;
  if (input->tensor.type != conv->window.arithmetic && problem->fusion == FUSES_CLASSIC)
    problem->fusion = FUSES_FREELY;
  if (step->pointwise.mode != POINTWISE_ADD) {
    const graph_pointwise *set = &step->pointwise;
    bool has_clips = COUNT(set, POINTWISE_LOWER_CLIP) && COUNT(set, POINTWISE_UPPER_CLIP);
    SIM_REQUIRE(has_clips || set->mode != POINTWISE_RELU ||
                    sim_setting("SIM_CUDNN_VERSION", 9999) >= 8100,
                "cuDNN 8.0 leaves a ReLU's clips uninitialised");
    known &= take_activation(conv, step);
  } else if (conv->addends[1].tensor.rank) {
    known = false;
  } else {
    bool swapped = step->x.id != input->id;
    const graph_tensor *addend = swapped ? &step->x : &step->w;
    int slot = conv->addends[0].tensor.rank != 0;
    SIM_TRY(take_operand(problem, OPERAND_ADDEND + slot, addend));
    conv->blend.alpha *= swapped ? step->beta : step->alpha;
    conv->addends[0].scale *= swapped ? step->beta : step->alpha;
    conv->addends[slot].tensor = addend->tensor;
    conv->addends[slot].scale = swapped ? step->alpha : step->beta;
  }
  if (!known || conv->blend.beta != 0) problem->fusion = FUSES_UNKNOWN;
  return 0;
}

static bool is_classic(const sim_conv *conv) {
  const sim_tensor *first = &conv->addends[0].tensor, *second = &conv->addends[1].tensor;
  const sim_tensor *bias = second->rank ? second : first;
  if (conv->activates && conv->activation.mode != SIM_RELU) return false;
  if (second->rank && !(sim_same_sizes(first, &conv->y) && sim_same_strides(first, &conv->y)))
    return false;
  return bias->rank && sim_count(bias) == conv->y.size[1] && bias->size[1] == conv->y.size[1] &&
         bias->type == conv->y.type && first->type == conv->y.type;
}

static int read_chain(graph_operations *graph, const graph_operation *head) {
  graph_problem *problem = &graph->problem;
  int left = COUNT(problem, GRAPH_OPERATIONS) - 1;
  problem->conv = sim_conv_of(head);
  problem->fusion = left ? FUSES_CLASSIC : FUSES_NOTHING;
  const graph_tensor *y = &head->y;
  for (const graph_operation *step; left && (step = reader_of(graph, y->id)); left--) {
    SIM_TRY(take_step(problem, step, y));
    y = &step->y;
  }
  problem->conv.y = y->tensor;
  if (left) problem->fusion = FUSES_UNKNOWN;
  if (problem->fusion == FUSES_UNKNOWN) return 0;
  if (problem->fusion == FUSES_CLASSIC && !is_classic(&problem->conv))
    problem->fusion = FUSES_FREELY;
  SIM_TRY(take_operand(problem, OPERAND_X, &head->x));
  SIM_TRY(take_operand(problem, OPERAND_W, &head->w));
  return take_operand(problem, OPERAND_Y, y);
}

int sim_finalize_graph(void *contents) {
  graph_operations *graph = contents;
  graph_problem *problem = &graph->problem;
  int count = COUNT(problem, GRAPH_OPERATIONS);
  SIM_TRY(sim_check_handle(problem->handle));
  SIM_TRY(check_ids(graph->operations, count));
  problem->capability = problem->handle->capability;
  problem->engine_count = sim_engine_count();
  problem->fusion = FUSES_UNKNOWN;
  for (int i = 0; i < count; i++)
    if (graph->operations[i].kind != KIND_APPLY) return read_chain(graph, &graph->operations[i]);
  return 0;
}
