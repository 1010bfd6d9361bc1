/* What every part of the simulated cuDNN builds on. The parts are compiled once for all releases:
 * they ask sim_version() how to behave, and the *.exports lists say which functions each one has.
 */
#ifndef SIM_CUDNN_H
#define SIM_CUDNN_H

#include "../os.h"
#include "../services.h"

/* The release that a library plays: the one thing compiled for each, from release.c. */
typedef struct {
  int version; /* major * 100 + minor */
  int patch, cudart;
  const char *real_library; /* NULL, or NVIDIA's library that must accept every descriptor too */
} sim_release_facts;
extern const sim_release_facts sim_release;

static inline int sim_version(void) {
  return sim_release.version;
}

#define SIM_STATUS(before_9, from_9) (sim_version() < 900 ? (before_9) : (from_9))
#define SIM_NOT_INITIALIZED SIM_STATUS(1, 1001)
#define SIM_ALLOC_FAILED SIM_STATUS(2, 4004)
#define SIM_BAD_PARAM SIM_STATUS(3, 2000)
#define SIM_INTERNAL_ERROR SIM_STATUS(4, 4000)
#define SIM_INVALID_VALUE SIM_STATUS(5, 2000)
#define SIM_ARCH_MISMATCH SIM_STATUS(6, 3007)
#define SIM_EXECUTION_FAILED SIM_STATUS(8, 5000)
#define SIM_NOT_SUPPORTED SIM_STATUS(9, 3000)

enum { SIM_FLOAT, SIM_DOUBLE, SIM_HALF };
enum { SIM_NCHW, SIM_NHWC };
enum { SIM_DEFAULT_MATH, SIM_TENSOR_OP_MATH, SIM_CONVERTING_MATH, SIM_FMA_MATH };
enum { SIM_MAX_RANK = 8 };

/* Calls (calls.c) */

/* The simulated driver, or NULL on a machine without it. Never NULL once there is a handle. */
int sim_enter(const char *function, bool releases);
int sim_fault_status(int fault);

/* A caller's mistake: recorded as a violation. */
int sim_misuse(int status, const char *format, ...) SIM_PRINTF(2);
/* A fair question to which the answer is no. */
int sim_unsupported(const char *why);
const char *sim_last_error(void);

#define SIM_TRY(call)                                                                              \
  do {                                                                                             \
    int try_status = (call);                                                                       \
    if (try_status) return try_status;                                                             \
  } while (0)

#define SIM_REQUIRE(condition, ...)                                                                \
  do {                                                                                             \
    if (!(condition)) return sim_misuse(SIM_BAD_PARAM, __VA_ARGS__);                               \
  } while (0)

/* For what the documentation rules out, so that a caller had no business trying it. */
#define SIM_SUPPORTS(condition, ...)                                                               \
  do {                                                                                             \
    if (!(condition)) return sim_misuse(SIM_NOT_SUPPORTED, __VA_ARGS__);                           \
  } while (0)

/* Every exported function starts with one of these: it is counted, and may be made to fail. */
#define SIM_ENTER() SIM_TRY(sim_enter(__func__, false))
#define SIM_ENTER_WITH(handle) SIM_TRY(sim_enter_with(__func__, handle))
/* For the calls that a convolution layer repeats. Under SIM_IDLE they cost the host nothing. */
#define SIM_ENTER_UNLESS_IDLE(handle)                                                              \
  if (sim_is_idle()) return 0;                                                                     \
  SIM_ENTER_WITH(handle)

/* Objects (calls.c). Each starts with this header. */

typedef struct {
  const char *kind; /* compared by address; the name under which leaks are counted */
  void *twin;       /* the same descriptor in NVIDIA's library, if there is one */
} sim_object;

void *sim_new(const char *kind, size_t bytes);
void sim_delete(void *object);
int sim_check(const void *object, const char *kind);
int sim_create_descriptor(void **created, const char *kind, size_t bytes);
int sim_destroy_descriptor(void *object, const char *kind);

/* Defines cudnnCreate<Name>Descriptor, its destroyer, and the kind; new descriptors are zeroed. */
#define SIM_DESCRIPTOR(Name, type, kind)                                                           \
  const char kind[] = #Name "Descriptor";                                                          \
  int cudnnCreate##Name##Descriptor(void **created) {                                              \
    SIM_ENTER();                                                                                   \
    return sim_create_descriptor(created, kind, sizeof(type));                                     \
  }                                                                                                \
  int cudnnDestroy##Name##Descriptor(void *destroyed) {                                            \
    SIM_TRY(sim_enter(__func__, true));                                                            \
    return sim_destroy_descriptor(destroyed, kind);                                                \
  }

/* NVIDIA's function of that name, or NULL when this library has no real one behind it. */
void *sim_real(const char *name);
int sim_real_status(const char *function, int status);

static inline void *sim_twin(const void *object) {
  return object ? ((const sim_object *)object)->twin : NULL;
}

/* Makes the call in NVIDIA's library too, and returns if it refuses. Never pass it a handle. */
#define SIM_TWIN(function, ...)                                                                    \
  do {                                                                                             \
    __typeof__(&(function)) real = (__typeof__(&(function)))sim_real(#function);                   \
    if (real) SIM_TRY(sim_real_status(#function, real(__VA_ARGS__)));                              \
  } while (0)

/* Handles (handle.c) */

typedef struct {
  sim_object object;
  sim_context *context;
  void *stream;
  int capability;
} sim_handle;

extern const char sim_handle_kind[];
int sim_check_handle(const sim_handle *handle); /* live, and its context is current */
int sim_enter_with(const char *function, const sim_handle *handle);

/* Queues a copy of the job on the handle's stream. It must not point into any descriptor. */
int sim_launch(const sim_handle *handle, sim_kernel *kernel, const void *job, size_t bytes);
enum { SIM_KERNEL_NS = 3000 }; /* what sim_launch charges */
int sim_launch_costing(const sim_handle *handle, sim_kernel *kernel, const void *job, size_t bytes,
                       double cost_ns);

/* Whether float data is cut to ten bits of mantissa under this math type. */
bool sim_reduces_float(int capability, int math);
int sim_check_math(int math);

/* Tensors (tensors.c, operands.c) */

typedef struct {
  int type, rank;
  int64_t size[SIM_MAX_RANK], stride[SIM_MAX_RANK];
  const void *address; /* on the device; NULL in a descriptor */
} sim_tensor;

typedef struct {
  sim_object object;
  sim_tensor tensor;
  int layout; /* of a filter */
} sim_tensor_desc;

extern const char sim_tensor_kind[], sim_filter_kind[];

int sim_check_type(int type);
size_t sim_type_size(int type);
int64_t sim_count_from(const sim_tensor *tensor, int first_dimension);
int64_t sim_count(const sim_tensor *tensor);
size_t sim_span_bytes(const sim_tensor *tensor);
void sim_pack(sim_tensor *tensor, int layout);
/* Whether each sample is dense in that layout; the batch may have any stride. */
bool sim_has_packed_samples(const sim_tensor *tensor, int layout);
bool sim_is_packed(const sim_tensor *tensor, int layout);
bool sim_same_sizes(const sim_tensor *a, const sim_tensor *b);
bool sim_same_strides(const sim_tensor *a, const sim_tensor *b);
bool sim_broadcasts_to(const sim_tensor *small, const sim_tensor *large);
sim_tensor sim_broadcast(const sim_tensor *small, const sim_tensor *large);

/* Each of these refuses what no kernel could work on. The name is for the message. */
int sim_check_strides(const char *name, const sim_tensor *tensor);
int sim_device_range(const char *name, const void *address, size_t bytes);
int sim_bind(const char *name, sim_tensor *tensor, const void *address);
int sim_bind_aligned(const char *name, sim_tensor *tensor, const void *address);
int sim_described(const char *name, const sim_tensor_desc *desc, const char *kind, sim_tensor *out);
/* A tensor descriptor of four or five dimensions, and its device memory. */
int sim_operand(const char *name, const sim_tensor_desc *desc, const void *address,
                sim_tensor *out);
int sim_check_alike(const sim_tensor *a, const sim_tensor *b);
int sim_check_apart(const sim_tensor *output, const sim_tensor *input);
int sim_check_apart_or_same(const sim_tensor *output, const sim_tensor *input);

/* output = alpha * result + beta * output. The scalars are doubles for double data, else floats. */
typedef struct {
  double alpha, beta;
} sim_blend;
#define SIM_OVERWRITE ((sim_blend){1, 0})
int sim_read_blend(int type, const void *alpha, const void *beta, sim_blend *blend);

/* For kernels (values.c). Values are packed doubles, in the order of the tensor's dimensions. */

int64_t *sim_offsets(const sim_tensor *tensor);
double *sim_values(int64_t count);
double *sim_load(const sim_tensor *tensor); /* the caller frees them */
void sim_store(const sim_tensor *tensor, const double *values, sim_blend blend);
void *sim_bytes(const void *address, size_t bytes); /* NULL if the memory has been freed */
void sim_mark_written(const void *address, size_t bytes);
void sim_scribble(const void *address, size_t bytes);
double sim_read_value(int type, const void *elements, int64_t index);
void sim_reduce_precision(double *values, int64_t count);

#endif
