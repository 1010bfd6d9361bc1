/* Names and explanations of the driver's statuses. */
#include "driver.h"

static const struct {
  int status;
  const char *name, *text;
} statuses[] = {
    {0, "CUDA_SUCCESS", "no error"},
    {CU_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {CU_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {CU_NOT_INITIALIZED, "CUDA_ERROR_NOT_INITIALIZED", "not initialised"},
    {CU_DEINITIALIZED, "CUDA_ERROR_DEINITIALIZED", "the driver has shut down"},
    {34, "CUDA_ERROR_STUB_LIBRARY", "the driver is a stub"},
    {CU_NO_DEVICE, "CUDA_ERROR_NO_DEVICE", "no GPU was found"},
    {CU_INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "no such GPU"},
    {CU_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
    {CU_INVALID_HANDLE, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {CU_ILLEGAL_STATE, "CUDA_ERROR_ILLEGAL_STATE", "not allowed in this state"},
    {CU_NOT_READY, "CUDA_ERROR_NOT_READY", "not finished yet"},
    {CU_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS", "a kernel used an illegal address"},
    {CU_PEER_ACCESS_UNSUPPORTED, "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED", "no peer access"},
    {CU_PEER_ACCESS_ALREADY_ENABLED, "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", "it is on already"},
    {CU_PEER_ACCESS_NOT_ENABLED, "CUDA_ERROR_PEER_ACCESS_NOT_ENABLED", "it is not on"},
    {CU_CONTEXT_IS_DESTROYED, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "the context is gone"},
    {CU_INVALID_IMAGE, "CUDA_ERROR_INVALID_IMAGE", "the image is not valid"},
    {CU_NO_BINARY_FOR_GPU, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no image suits the GPU"},
    {CU_INVALID_PTX, "CUDA_ERROR_INVALID_PTX", "the PTX did not compile"},
    {CU_UNSUPPORTED_PTX_VERSION, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "the PTX is too new"},
    {CU_NOT_FOUND, "CUDA_ERROR_NOT_FOUND", "no such symbol"},
    {CU_LAUNCH_OUT_OF_RESOURCES, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "the launch needs too much"},
    {CU_MISALIGNED_ADDRESS, "CUDA_ERROR_MISALIGNED_ADDRESS", "a kernel used a misaligned address"},
    {CU_LAUNCH_FAILED, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed"},
    {CU_NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED", "not supported"},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "the driver does not match the kernel module"},
    {CU_CAPTURE_UNSUPPORTED, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "not allowed in a capture"},
    {CU_CAPTURE_INVALIDATED, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "the capture has failed"},
    {CU_CAPTURE_IMPLICIT, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT", "would wait for a capture"},
    {CU_CAPTURE_WRONG_THREAD, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD", "another thread's capture"},
    {CU_UNKNOWN, "CUDA_ERROR_UNKNOWN", "unknown error"},
};

static int describe(int status, bool by_name, const char **text) {
  *text = NULL;
  for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
    if (statuses[i].status == status) *text = by_name ? statuses[i].name : statuses[i].text;
  return *text ? 0 : CU_INVALID_VALUE;
}

SIM_EXPORT int cuGetErrorName(int status, const char **name) {
  return describe(status, true, name);
}

SIM_EXPORT int cuGetErrorString(int status, const char **text) {
  return describe(status, false, text);
}
