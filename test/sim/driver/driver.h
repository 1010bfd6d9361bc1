/* The simulated driver's parts, as they see each other. All of it runs under the one lock. */
#ifndef SIM_DRIVER_H
#define SIM_DRIVER_H

#include "../os.h"
#include "../ptx/ptx.h"
#include "../services.h"

enum {
  CU_INVALID_VALUE = 1,
  CU_OUT_OF_MEMORY = 2,
  CU_NOT_INITIALIZED = 3,
  CU_DEINITIALIZED = 4,
  CU_NO_DEVICE = 100,
  CU_INVALID_DEVICE = 101,
  CU_INVALID_IMAGE = 200,
  CU_INVALID_CONTEXT = 201,
  CU_NO_BINARY_FOR_GPU = 209,
  CU_PEER_ACCESS_UNSUPPORTED = 217,
  CU_INVALID_PTX = 218,
  CU_UNSUPPORTED_PTX_VERSION = 222,
  CU_INVALID_HANDLE = 400,
  CU_ILLEGAL_STATE = 401,
  CU_NOT_FOUND = 500,
  CU_NOT_READY = 600,
  CU_ILLEGAL_ADDRESS = 700,
  CU_LAUNCH_OUT_OF_RESOURCES = 701,
  CU_PEER_ACCESS_ALREADY_ENABLED = 704,
  CU_PEER_ACCESS_NOT_ENABLED = 705,
  CU_CONTEXT_IS_DESTROYED = 709,
  CU_MISALIGNED_ADDRESS = 716,
  CU_LAUNCH_FAILED = 719,
  CU_NOT_SUPPORTED = 801,
  CU_CAPTURE_UNSUPPORTED = 900,
  CU_CAPTURE_INVALIDATED = 901,
  CU_CAPTURE_IMPLICIT = 906,
  CU_CAPTURE_WRONG_THREAD = 908,
  CU_UNKNOWN = 999,
};

enum { MAX_GPUS = 16 };

typedef struct work {
  struct work *next;
  uint64_t order;
  uint64_t after; /* the order of work on any stream that must finish first, or 0 */
  sim_kernel *kernel;
  double cost_ns;
  size_t bytes;
  max_align_t job[];
} work;

typedef struct {
  work *first, *last;
  int length;
} work_list;

typedef struct stream {
  struct stream *next;
  sim_context *context;
  bool blocking; /* ordered with the NULL stream */
  work_list pending;
  struct {
    bool active, invalid;
    int mode;
    const void *thread;
    work_list recorded;
  } capture;
} stream;

/* A GPU and its primary context. */
struct sim_context {
  int ordinal, capability, retains;
  int poison;     /* the status that every later call gives */
  unsigned peers; /* by bit: the GPUs whose memory its kernels can reach */
  size_t used;
  double clock_ns;
  stream null_stream; /* heads the list of the context's streams */
};

/* What tests switch. test/support/sim.lua repeats this layout. */
typedef struct {
  size_t memory_cap; /* 0 for none */
  bool skip_kernels, shut_down, real_planning;
  sim_rule rules[SIM_FAMILIES][SIM_METHODS];
  sim_convolution_record last;
} switches;
extern switches controls;

/* ledger.c */
enum { CALLS, LIVE, TOTALS, LEDGERS };
void tally(int ledger, const char *name, int64_t change);
int count_call(const char *function, bool releases);
void record_violation(const char *function, const char *text);
void fail_if_violated(void);
int misuse(int status, const char *text);

/* devices.c */
extern sim_context gpus[MAX_GPUS];
extern int gpu_count;
enum { ANY_TIME = 0, NEEDS_INIT = 1, NEEDS_CONTEXT = 3, RELEASES = 4 };
int begin_call(const char *function, int needs);
int needs_version(int first);
bool driver_gone(void);
int check_device(int device);
size_t gpu_memory(void);
int driver_version(void);

/* attributes.c */
enum { MAX_BLOCK_THREADS = 1024, MAX_BLOCK_DEPTH = 64, MAX_GRID_HEIGHT = 65535 };
int shared_memory_limit(int capability);

/* contexts.c */
sim_context *current_context(void);

/* memory.c */
const char *range_fault(const void *address, size_t bytes);
const sim_context *owner_of(const void *address);
const char *any_gpu_range_fault(const void *address, size_t bytes);
void *device_bytes(const void *address, size_t bytes);
bool *written_bytes(const void *address);
const char *find_region(uint64_t address, ptx_region *region);
enum { PAGEABLE, PINNED, NOT_HOST_MEMORY };
int host_memory_kind(const void *address, size_t bytes);

/* streams.c */
stream *find_stream(void *handle);
int use_stream(void *handle, stream **found);
work *enqueue(stream *queue, sim_kernel *kernel, const void *job, size_t bytes, double cost_ns);
work *append_work(work_list *list, sim_kernel *kernel, const void *job, size_t bytes, double cost);
void finish_work(sim_context *context, uint64_t order);
/* The same, unless kernels are being skipped: then only its time passes. */
void submit(stream *queue, sim_kernel *kernel, const void *job, size_t bytes, double cost_ns);
int finish_stream(stream *queue);
int finish_context(sim_context *context);
int synchronize_context(void);
sim_context *running_context(void);

/* services.c */
int launch_work(void *handle, sim_kernel *kernel, const void *job, size_t bytes, double cost_ns);

/* modules.c */
typedef struct {
  const ptx_kernel *kernel;
  sim_context *context;
  uint64_t serial; /* never used again, unlike its address */
  int dynamic_shared_limit;
  ptx_counters *counters;
} gpu_function;
int check_function(const gpu_function *function);
bool function_lives(const gpu_function *function, uint64_t serial);
void unload_modules(const sim_context *context);

/* launches.c */
ptx_counters *counters_named(const char *name);
void reset_kernel_counters(void);
void reset_kernel_switches(void);

/* graphs.c */
int break_capture(stream *queue, int status, const char *why);
int forbid_capture(void);
void clear_work(work_list *list);

static inline void leave_call(const int *status) {
  (void)status;
  sim_unlock();
}

/* Holds the lock until the enclosing function returns. */
#define LOCKED __attribute__((cleanup(leave_call), unused)) const int locked = (sim_lock(), 0)

#define TRY(call)                                                                                  \
  do {                                                                                             \
    int try_status = (call);                                                                       \
    if (try_status) return try_status;                                                             \
  } while (0)

#define ENTER(needs)                                                                               \
  LOCKED;                                                                                          \
  TRY(begin_call(__func__, needs))

#endif
