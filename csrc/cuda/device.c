#include "cuda/device.h"

#include "base/os.h"

const cx_driver *cx_cuda;

static cx_status open_driver(void) {
  const cx_driver *driver;
  cx_process_lock();
  cx_status status = cx_driver_open(&driver);
  if (!cx_cuda) cx_cuda = driver;
  cx_process_unlock();
  return status == CX_OK && !driver ? CX_FAILED : status;
}

cx_status cx_device_open(cx_device *device, int ordinal) {
  *device = (cx_device){.ordinal = ordinal};
  if (ordinal == CX_HOST) return CX_OK;
  if (ordinal >= CX_MAX_GPUS) return cx_fail(CX_BAD_INPUT, "the limit is %d GPUs", CX_MAX_GPUS);
  CX_TRY(open_driver());
  CX_TRY(CX_CUDA(DeviceGet, &device->handle, ordinal));
  return CX_CUDA(DevicePrimaryCtxRetain, &device->context, device->handle);
}

void cx_device_close(const cx_device *device) {
  if (device->ordinal != CX_HOST && cx_cuda->forks == cx_fork_count())
    cx_cuda->DevicePrimaryCtxRelease(device->handle);
}

cx_status cx_device_enter(const cx_device *device, bool *pushed) {
  *pushed = false;
  if (device->ordinal == CX_HOST) return CX_OK;
  CUcontext current;
  CX_TRY(cx_driver_check_fork(cx_cuda));
  CX_TRY(CX_CUDA(CtxGetCurrent, &current));
  if (current == device->context) return CX_OK;
  CX_TRY(CX_CUDA(CtxPushCurrent, device->context));
  *pushed = true;
  return CX_OK;
}

void cx_device_leave(bool pushed) {
  CUcontext left;
  /* A second try, since failing here would leave the caller on our device. */
  if (pushed && cx_cuda->CtxPopCurrent(&left) != 0) cx_cuda->CtxPopCurrent(&left);
}

cx_status cx_device_synchronize(const cx_device *device) {
  if (device->ordinal == CX_HOST) return CX_OK;
  bool pushed;
  CX_TRY(cx_device_enter(device, &pushed));
  cx_process_lock(); /* this wait would void another thread's capture, which holds the lock */
  cx_status status = cx_driver_check(cx_cuda, cx_cuda->CtxSynchronize(), "cuCtxSynchronize");
  cx_process_unlock();
  cx_device_leave(pushed);
  return status;
}

cx_status cx_device_free_bytes(const cx_device *device, size_t *bytes) {
  size_t total;
  bool pushed;
  *bytes = 0;
  if (device->ordinal == CX_HOST) return CX_OK;
  CX_TRY(cx_device_enter(device, &pushed));
  cx_status status = CX_CUDA(MemGetInfo, bytes, &total);
  cx_device_leave(pushed);
  return status;
}
