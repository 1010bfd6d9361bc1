/* Chooses and opens the process's cuDNN. Every function here may be called from any thread. */
#ifndef CX_LOADER_LOAD_H
#define CX_LOADER_LOAD_H

#include "loader/cudnn.h"

typedef enum { CX_DEVICE_AUTO, CX_DEVICE_GPU, CX_DEVICE_CPU } cx_device_policy;

typedef struct {
  cx_device_policy policy;
  const cx_cudnn *cudnn; /* NULL under CX_DEVICE_CPU */
} cx_runtime;

/* Reads CUDNNX_DEVICE alone. */
cx_status cx_read_device_policy(cx_device_policy *policy);

/* Reads the variables and loads cuDNN, once for the process. It never initialises CUDA. */
cx_status cx_load(cx_runtime *runtime);

/* Opens what only GPU work needs, such as cuBLASLt. Call it before creating a handle. */
cx_status cx_load_gpu_libraries(void);

#endif
