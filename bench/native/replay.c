/* The limit that any binding could reach: the calls that cudnnx made, repeated by a C loop.
 * This file is linked with the product's own sources into a module that only the benchmark loads.
 * While it records, it stands in the tables of cuDNN's and the driver's functions. */
#include <stdio.h>
#include <string.h>

#include "loader/load.h"

#define EXPORTED __attribute__((visibility("default")))

enum { MAX_CALLS = 96, MAX_POINTERS = 16, MAX_ARGUMENT_BYTES = 4096 };

typedef struct call {
  cx_enum (*repeat)(const struct call *);
  const char *name;
  cudnnHandle_t handle;
  double alpha, beta; /* or floats, in their first bytes */
  double epsilon;
  void *at[MAX_POINTERS];
  size_t bytes;
  CUdeviceptr to, from;
  cx_enum algorithm;
  unsigned char filler;
  unsigned grid[3], block[3], shared_bytes;
  unsigned char arguments[MAX_ARGUMENT_BYTES];
} call;

static cx_cudnn real, *table;
static const cx_driver *driver;
static cx_driver real_driver;
static CUcontext context;
static call calls[MAX_CALLS];
static int count;

/* The benchmark's scales are floats: it has no doubles. */
static cx_enum record(call made, const void *alpha, const void *beta) {
  if (alpha) memcpy(&made.alpha, alpha, sizeof(float));
  if (beta) memcpy(&made.beta, beta, sizeof(float));
  if (count < MAX_CALLS) calls[count++] = made;
  driver->CtxGetCurrent(&context);
  return made.repeat(&made);
}

/* The three passes differ only in the types of their descriptors. */
#define CONVOLUTION(name, first_desc, second_desc, result_desc)                                    \
  static cx_enum repeat_##name(const call *c) {                                                    \
    return real.name(c->handle, &c->alpha, c->at[0], c->at[1], c->at[2], c->at[3], c->at[4],       \
                     c->algorithm, c->at[5], c->bytes, &c->beta, c->at[6], c->at[7]);              \
  }                                                                                                \
  static cx_enum record_##name(cudnnHandle_t handle, const void *alpha, first_desc a_desc,         \
                               const void *a, second_desc b_desc, const void *b,                   \
                               cx_conv_desc conv, cx_enum algorithm, void *workspace,              \
                               size_t bytes, const void *beta, result_desc c_desc, void *c) {      \
    call made = {                                                                                  \
        repeat_##name,  #name,                                                                     \
        handle,         .algorithm = algorithm,                                                    \
        .bytes = bytes, .at = {a_desc, (void *)a, b_desc, (void *)b, conv, workspace, c_desc, c}}; \
    return record(made, alpha, beta);                                                              \
  }

#define AXPBY(name)                                                                                \
  static cx_enum repeat_##name(const call *c) {                                                    \
    return real.name(c->handle, &c->alpha, c->at[0], c->at[1], &c->beta, c->at[2], c->at[3]);      \
  }                                                                                                \
  static cx_enum record_##name(cudnnHandle_t handle, const void *alpha, cx_tensor_desc from_desc,  \
                               const void *from, const void *beta, cx_tensor_desc to_desc,         \
                               void *to) {                                                         \
    call made = {repeat_##name, #name, handle, .at = {from_desc, (void *)from, to_desc, to}};      \
    return record(made, alpha, beta);                                                              \
  }

CONVOLUTION(ConvolutionForward, cx_tensor_desc, cx_filter_desc, cx_tensor_desc)
CONVOLUTION(ConvolutionBackwardData, cx_filter_desc, cx_tensor_desc, cx_tensor_desc)
CONVOLUTION(ConvolutionBackwardFilter, cx_tensor_desc, cx_tensor_desc, cx_filter_desc)
AXPBY(AddTensor)
AXPBY(TransformTensor)

static cx_enum repeat_fused(const call *c) {
  return real.ConvolutionBiasActivationForward(c->handle, &c->alpha, c->at[0], c->at[1], c->at[2],
                                               c->at[3], c->at[4], c->algorithm, c->at[5], c->bytes,
                                               &c->beta, c->at[6], c->at[7], c->at[8], c->at[9],
                                               c->at[10], c->at[11], c->at[12]);
}

static cx_enum record_fused(cudnnHandle_t handle, const void *alpha, cx_tensor_desc x_desc,
                            const void *x, cx_filter_desc w_desc, const void *w, cx_conv_desc conv,
                            cx_enum algorithm, void *workspace, size_t bytes, const void *beta,
                            cx_tensor_desc z_desc, const void *z, cx_tensor_desc bias_desc,
                            const void *bias, cx_activation_desc activation, cx_tensor_desc y_desc,
                            void *y) {
  call made = {repeat_fused,
               "ConvolutionBiasActivationForward",
               handle,
               .algorithm = algorithm,
               .bytes = bytes,
               .at = {x_desc, (void *)x, w_desc, (void *)w, conv, workspace, z_desc, (void *)z,
                      bias_desc, (void *)bias, activation, y_desc, y}};
  return record(made, alpha, beta);
}

static cx_enum repeat_normalise(const call *c) {
  return real.BatchNormalizationForwardInference(
      c->handle, c->algorithm, &c->alpha, &c->beta, c->at[0], c->at[1], c->at[2], c->at[3],
      c->at[4], c->at[5], c->at[6], c->at[7], c->at[8], c->epsilon);
}

static cx_enum record_normalise(cudnnHandle_t handle, cx_enum mode, const void *alpha,
                                const void *beta, cx_tensor_desc x_desc, const void *x,
                                cx_tensor_desc y_desc, void *y, cx_tensor_desc vectors,
                                const void *weight, const void *bias, const void *mean,
                                const void *variance, double epsilon) {
  call made = {repeat_normalise,
               "BatchNormalizationForwardInference",
               handle,
               .algorithm = mode,
               .epsilon = epsilon,
               .at = {x_desc, (void *)x, y_desc, y, vectors, (void *)weight, (void *)bias,
                      (void *)mean, (void *)variance}};
  return record(made, alpha, beta);
}

static cx_enum repeat_graph(const call *c) {
  return real.BackendExecute(c->handle, c->at[0], c->at[1]);
}

static cx_enum record_graph(cudnnHandle_t handle, cx_backend_desc plan, cx_backend_desc pointers) {
  return record((call){repeat_graph, "BackendExecute", handle, .at = {plan, pointers}}, NULL, NULL);
}

static cx_enum repeat_copy(const call *c) {
  return real_driver.MemcpyDtoDAsync(c->to, c->from, c->bytes, c->at[0]);
}

static unsigned record_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  call made = {repeat_copy, "Memcpy", .at = {stream}, .bytes = bytes, .to = to, .from = from};
  return record(made, NULL, NULL);
}

static cx_enum repeat_fill(const call *c) {
  return real_driver.MemsetD8Async(c->to, c->filler, c->bytes, c->at[0]);
}

static unsigned record_fill(CUdeviceptr to, unsigned char filler, size_t bytes, CUstream stream) {
  call made = {repeat_fill, "Memset", .at = {stream}, .bytes = bytes, .to = to, .filler = filler};
  return record(made, NULL, NULL);
}

static cx_enum repeat_launch(const call *c) {
  void *extra[] = {c->at[2], (void *)c->arguments, c->at[3], (void *)&c->bytes, NULL};
  return real_driver.LaunchKernel(c->at[0], c->grid[0], c->grid[1], c->grid[2], c->block[0],
                                  c->block[1], c->block[2], c->shared_bytes, c->at[1], NULL, extra);
}

/* cx_launch passes a kernel's arguments in `extra`: a tag, the buffer, a tag and its size. */
static unsigned record_launch(CUfunction function, unsigned grid_x, unsigned grid_y,
                              unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                              unsigned shared_bytes, CUstream stream, void **parameters,
                              void **extra) {
  (void)parameters;
  call made = {repeat_launch,
               "LaunchKernel",
               .at = {function, stream, extra[0], extra[2]},
               .bytes = *(size_t *)extra[3],
               .grid = {grid_x, grid_y, grid_z},
               .block = {block_x, block_y, block_z},
               .shared_bytes = shared_bytes};
  memcpy(made.arguments, extra[1], made.bytes);
  return record(made, NULL, NULL);
}

/* cudnnx must have run on the GPU already. */
EXPORTED void bench_start_recording(void) {
  cx_runtime runtime;
  count = 0;
  if (cx_load(&runtime) != CX_OK || cx_driver_open(&driver) != CX_OK || !driver) return;
  table = (cx_cudnn *)runtime.cudnn;
  real = *table;
  table->ConvolutionForward = record_ConvolutionForward;
  table->ConvolutionBackwardData = record_ConvolutionBackwardData;
  table->ConvolutionBackwardFilter = record_ConvolutionBackwardFilter;
  table->AddTensor = record_AddTensor;
  table->TransformTensor = record_TransformTensor;
  table->ConvolutionBiasActivationForward = record_fused;
  table->BatchNormalizationForwardInference = record_normalise;
  table->BackendExecute = record_graph;
  real_driver = *driver;
  ((cx_driver *)driver)->MemcpyDtoDAsync = record_copy;
  ((cx_driver *)driver)->MemsetD8Async = record_fill;
  ((cx_driver *)driver)->LaunchKernel = record_launch;
  /* Without this function, cudnnx launches no CUDA graph, which would hide its calls. */
  ((cx_driver *)driver)->GraphInstantiateWithFlags = NULL;
}

/* Returns the names of the calls. */
EXPORTED const char *bench_stop_recording(void) {
  static char names[MAX_CALLS * 40];
  if (table) {
    *table = real;
    *(cx_driver *)driver = real_driver;
  }
  names[0] = '\0';
  for (int i = 0; i < count; i++) {
    size_t used = strlen(names);
    snprintf(names + used, sizeof names - used, "%s%s", i ? " " : "", calls[i].name);
  }
  return names;
}

/* Returns zero if there were calls, and all of them succeeded. */
EXPORTED int bench_replay(int repeats) {
  if (count == 0 || driver->CtxPushCurrent(context) != 0) return 1;
  cx_enum failures = 0;
  for (int done = 0; done < repeats; done++)
    for (const call *c = calls; c < calls + count; c++) failures |= c->repeat(c);
  CUcontext left;
  return (failures | driver->CtxPopCurrent(&left)) != 0;
}
