#ifndef CX_BACKENDS_CUDA_EPILOGUE_H
#define CX_BACKENDS_CUDA_EPILOGUE_H

#include "backends/conv.h"
#include "cuda/stream.h"

/* Applies a convolution's bias, residual and ReLU to its result, in one launch. It may give
 * CX_UNSUPPORTED, as cx_launch does. */
cx_status cx_launch_epilogue(cx_stream *stream, const cx_conv *conv);

#endif
