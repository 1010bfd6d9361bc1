/* Over a real cuDNN, tensors and operations must satisfy NVIDIA's code too. With real planning, so
 * must everything else: its heuristics, engines and plans, for a GPU that is only described,
 * replace the simulated ones. The kernels stay simulated. */
#include "graph.h"

#include <stdlib.h>
#include <string.h>

/* The first release that can plan for a described device, with no handle. */
enum { DEVICELESS_VERSION = 908 };

#define DESCRIBED_GPU(particulars)                                                                 \
  "{" particulars ",\"driverVer\":13000,\"cudaDeviceId\":0,\"pciDeviceId\":0,\"isTccDriver\":0,"   \
  "\"supportCoopLaunch\":1,\"warpSize\":32,\"maxThreadsPerBlock\":1024,"                           \
  "\"maxBlockSize\":[1024,1024,64],\"maxGridSize\":[2147483647,65535,65535],"                      \
  "\"maxRegistersPerSM\":65536,\"regsPerBlock\":65536,\"maxSharedMemoryPerBlock\":49152,"          \
  "\"reservedSharedMemoryPerBlock\":1024,\"oversizedSharedMemoryPerBlock\":0,\"smCountOrigin\":0}"

static const char h100[] = DESCRIBED_GPU(
    "\"deviceName\":\"NVIDIA H100\",\"deviceVer\":900,\"multiProcessorCount\":132,"
    "\"maxCtasPerSM\":32,\"maxThreadsPerSM\":2048,\"maxSharedMemoryPerBlockOptin\":232448,"
    "\"totalGlobalMem\":85017624576,\"l2CacheSize\":52428800,\"smClockRateKHz\":1980000,"
    "\"memClockRateKHz\":2619000,\"memoryBusWidth\":5120");
static const char rtx5090[] = DESCRIBED_GPU(
    "\"deviceName\":\"NVIDIA GeForce RTX 5090\",\"deviceVer\":1200,\"multiProcessorCount\":170,"
    "\"maxCtasPerSM\":24,\"maxThreadsPerSM\":1536,\"maxSharedMemoryPerBlockOptin\":101376,"
    "\"totalGlobalMem\":33668988928,\"l2CacheSize\":100663296,\"smClockRateKHz\":2407000,"
    "\"memClockRateKHz\":14001000,\"memoryBusWidth\":512");

#define CALL_REAL(function, parameters, ...)                                                       \
  sim_real_status(#function, ((int(*) parameters)sim_real(#function))(__VA_ARGS__))

static int create(int kind, void **twin) {
  return CALL_REAL(cudnnBackendCreateDescriptor, (int, void **), kind, twin);
}

static int set(void *twin, int name, int type, int64_t count, const void *elements) {
  return CALL_REAL(cudnnBackendSetAttribute, (void *, int, int, int64_t, const void *), twin, name,
                   type, count, elements);
}

static int get(void *twin, int name, int type, int64_t room, int64_t *count, void *elements) {
  return CALL_REAL(cudnnBackendGetAttribute, (void *, int, int, int64_t, int64_t *, void *), twin,
                   name, type, room, count, elements);
}

static int finalize(void *twin) {
  return CALL_REAL(cudnnBackendFinalize, (void *), twin);
}

int sim_destroy_twin(void *twin) {
  return twin ? CALL_REAL(cudnnBackendDestroyDescriptor, (void *), twin) : 0;
}

static bool is_planning(int kind) {
  return kind >= KIND_ENGINE && kind <= KIND_KNOB_RANGE;
}

int sim_create_twin(int kind, void **twin) {
  bool can_plan = sim_release.real_library && sim_version() >= DEVICELESS_VERSION;
  if (is_planning(kind)) {
    if (!sim_driver() || !sim_driver()->plans_for_real()) return 0;
    SIM_SUPPORTS(can_plan, "real planning needs a real cuDNN, 9.8 or later");
  }
  if (!sim_release.real_library || (kind == KIND_GRAPH && !can_plan)) return 0;
  return create(kind, twin);
}

bool sim_twin_decides(const graph_descriptor *descriptor) {
  return sim_twin(descriptor) && is_planning(descriptor->kind);
}

/* The caller frees the list. */
static void **twins_of(const void *descriptors, int64_t count) {
  void **twins = sim_alloc((size_t)count, sizeof *twins);
  for (int64_t i = 0; i < count; i++) twins[i] = sim_twin(((void *const *)descriptors)[i]);
  return twins;
}

int sim_set_twin(const graph_descriptor *descriptor, int name, int type, int64_t count,
                 const void *elements) {
  void *twin = sim_twin(descriptor);
  if (!twin || type == TYPE_HANDLE) return 0;
  if (type != TYPE_DESCRIPTOR) return set(twin, name, type, count, elements);
  void **twins = twins_of(elements, count);
  int status = set(twin, name, type, count, twins);
  free(twins);
  return status;
}

static int make_device(void **device) {
  const sim_context *context = sim_driver()->current_context();
  const char *json = context && sim_driver()->capability(context) == 120 ? rtx5090 : h100;
  SIM_TRY(create(KIND_DEVICE, device));
  SIM_TRY(set(*device, DEVICE_JSON, TYPE_CHAR, (int64_t)strlen(json), json));
  return finalize(*device);
}

static int describe_device(const graph_descriptor *descriptor) {
  static const int names[KINDS] = {[KIND_HEURISTICS] = HEURISTICS_DEVICE,
                                   [KIND_ENGINE] = ENGINE_DEVICE,
                                   [KIND_PLAN] = PLAN_DEVICE};
  static void *device;
  if (!names[descriptor->kind]) return 0;
  sim_lock();
  int status = device ? 0 : make_device(&device);
  sim_unlock();
  SIM_TRY(status);
  return set(sim_twin(descriptor), names[descriptor->kind], TYPE_DESCRIPTOR, 1, &device);
}

static int read_engine(void *config_twin, graph_engine *engine) {
  void *twin = NULL;
  int64_t count = 0;
  SIM_TRY(create(KIND_ENGINE, &twin));
  int status = get(config_twin, CONFIG_ENGINE, TYPE_DESCRIPTOR, 1, &count, &twin);
  if (!status) status = get(twin, ENGINE_INDEX, TYPE_INT64, 1, &count, &engine->index);
  if (!status) status = get(twin, ENGINE_NOTES, TYPE_NOTE, MAX_NOTES, &count, engine->notes);
  COUNT(engine, ENGINE_NOTES) = (uint8_t)count;
  if (!status)
    status = get(twin, ENGINE_BEHAVIOURS, TYPE_BEHAVIOUR, MAX_NOTES, &count, engine->behaviours);
  COUNT(engine, ENGINE_BEHAVIOURS) = (uint8_t)count;
  SIM_TRY(sim_destroy_twin(twin));
  return status;
}

static int read_plan(void *twin, graph_plan *plan) {
  int64_t count = 0;
  SIM_TRY(sim_bind_plan(plan));
  SIM_TRY(get(twin, PLAN_WORKSPACE, TYPE_INT64, 1, &count, &plan->workspace));
  plan->tile = -1;
  plan->method = (sim_method){.workspace = (size_t)plan->workspace, .cost = 1};
  sim_apply_notes(&plan->config.engine, &plan->method);
  return 0;
}

int sim_finalize_twin(graph_descriptor *descriptor) {
  void *twin = sim_twin(descriptor), *contents = descriptor->contents;
  if (!twin) return 0;
  SIM_TRY(describe_device(descriptor));
  SIM_TRY(finalize(twin));
  if (descriptor->kind == KIND_CONFIG)
    return read_engine(twin, &((graph_config *)contents)->engine);
  return descriptor->kind == KIND_PLAN ? read_plan(twin, contents) : 0;
}

/* Whatever may end up in a plan needs the problem, for the simulated kernel. */
static int adopt(const graph_descriptor *parent, graph_descriptor *child) {
  const void *from = parent->contents;
  void *to = child->contents;
  child->finalized = true;
  if (child->kind == KIND_ENGINE) *(graph_engine *)to = ((const graph_config *)from)->engine;
  if (parent->kind == KIND_PLAN) *(graph_config *)to = ((const graph_plan *)from)->config;
  if (parent->kind != KIND_HEURISTICS || child->kind != KIND_CONFIG) return 0;
  graph_engine *engine = &((graph_config *)to)->engine;
  engine->problem = ((const graph_heuristics *)from)->problem;
  return read_engine(sim_twin(child), engine);
}

int sim_get_from_twin(const graph_descriptor *descriptor, int name, int type, int64_t room,
                      int64_t *count, void *elements) {
  void *twin = descriptor->object.twin;
  if (type != TYPE_DESCRIPTOR || !room) return get(twin, name, type, room, count, elements);
  void **twins = twins_of(elements, room);
  int64_t given = 0;
  int status = get(twin, name, type, room, &given, twins);
  free(twins);
  for (int64_t i = 0; !status && i < given && i < room; i++)
    status = adopt(descriptor, ((graph_descriptor **)elements)[i]);
  if (count) *count = given;
  return status;
}
