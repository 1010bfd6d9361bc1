/* A place for memory and work: the host, or one GPU's primary context. */
#ifndef CX_CUDA_DEVICE_H
#define CX_CUDA_DEVICE_H

#include "base/view.h"
#include "loader/driver.h"

enum { CX_MAX_GPUS = 64 };

/* Each one that is open keeps the context alive. On the host, the functions here do nothing. */
typedef struct {
  int ordinal; /* or CX_HOST */
  int handle;
  CUcontext context;
} cx_device;

/* The process's driver, once a GPU has been opened. */
extern const cx_driver *cx_cuda;
#define CX_CUDA(name, ...) CX_DRIVER(cx_cuda, name, __VA_ARGS__)

cx_status cx_device_open(cx_device *device, int ordinal);
void cx_device_close(const cx_device *device);

/* Between these two the device's context is current. Afterwards the caller's is again. */
cx_status cx_device_enter(const cx_device *device, bool *pushed);
void cx_device_leave(bool pushed);

/* Waits for all work on the GPU, whoever queued it. */
cx_status cx_device_synchronize(const cx_device *device);
/* As the driver sees it, which counts cached blocks as used. */
cx_status cx_device_free_bytes(const cx_device *device, size_t *bytes);

#endif
