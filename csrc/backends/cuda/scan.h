/* Running sums and products on the GPU. */
#ifndef CX_BACKENDS_CUDA_SCAN_H
#define CX_BACKENDS_CUDA_SCAN_H

#include "backends/backend.h"

cx_status cx_gpu_scan(cx_stream_context *ctx, const cx_scan *scan);

#endif
