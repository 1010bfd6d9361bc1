/* A loaded cuDNN: its functions, and what it can do. Version differences are settled here. */
#ifndef CX_LOADER_CUDNN_H
#define CX_LOADER_CUDNN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/os.h"
#include "loader/driver.h"

/* Any cuDNN enumeration, the status included. */
typedef unsigned cx_enum;

typedef struct cudnnContext *cudnnHandle_t;
typedef struct cudnnTensorStruct *cx_tensor_desc;
typedef struct cudnnFilterStruct *cx_filter_desc;
typedef struct cudnnConvolutionStruct *cx_conv_desc;
typedef struct cudnnActivationStruct *cx_activation_desc;
typedef struct cudnnPoolingStruct *cx_pooling_desc;
typedef struct cudnnLRNStruct *cx_lrn_desc;
typedef void *cx_backend_desc;
typedef struct cudnnDropoutStruct *cx_dropout_desc;
typedef struct cudnnRNNStruct *cx_rnn_desc;
typedef struct cudnnRNNDataStruct *cx_rnn_data_desc;

/* One row of the ranked algorithm queries, the same for all three passes from cuDNN 7. */
typedef struct {
  cx_enum algorithm;
  cx_enum status;
  float milliseconds;
  size_t workspace_bytes;
  cx_enum determinism;
  cx_enum math;
  int unused[3];
} cx_algo_perf;

enum {
#define CX_CUDNN_CONSTANT(first, last, name, value) CX_CUDNN_##name = (value),
#include "loader/cudnn_constants.h"
};

typedef struct {
  bool dilation;
  bool groups;
  bool math_types;
  bool quick_strided_sum; /* AddTensor is known to take any strides, and quickly */
  bool stream_capture;    /* its calls may be recorded in a CUDA graph */
  bool tf32;              /* float convolutions lose precision unless they ask for FMA maths */
  bool ranked_algorithms;
  bool deterministic_pooling;
  bool long_batches; /* batch normalisation takes over 1024 samples outside training */
  bool any_epsilon;  /* batch normalisation takes one below 1e-5 */
  bool nonfused_winograd;
  bool tiled_filter_gradient;
  bool channels_last;
  bool fused_relu;
  bool rnn_dropout;
  bool rnn_algorithms;
  bool rnn_arithmetic;  /* half RNNs may ask for float sums; older ones use them unasked */
  bool rnn_api_v8;      /* the RNN calls that describe a batch at once, not step by step */
  bool uploads_lengths; /* those calls need no copy of the lengths on the device */
  bool fused_bias;      /* the fused call also runs with no activation */
  bool graphs;
  bool has_nvrtc;     /* it will find its NVRTC; settled by cx_load_gpu_libraries */
  bool mature_graphs; /* from 8.3: a fallback list, behaviour notes, and engines that fuse well */
  bool safe_compilation;  /* compiling a kernel without NVRTC is an error; 8 can crash */
  bool status_categories; /* statuses are numbered by the thousand */
} cx_capabilities;

typedef struct {
  const char *path;
  cx_library *library;
  size_t reported_version; /* as cudnnGetVersion gives it */
  int major, minor, patch;
  cx_capabilities can;
  size_t cublaslt_version; /* 0 until it is opened, and where there is none */
  /* NULL outside the function's range of releases, and where this build lacks it. */
#define CX_CUDNN_FUNCTION(first, last, result, name, parameters) result(*name) parameters;
#include "loader/cudnn_functions.h"
} cx_cudnn;

/* Fills everything from an open library and its sub-libraries. `path` must outlive `cudnn`. */
cx_status cx_cudnn_bind(cx_cudnn *cudnn, cx_library *library, const char *path);
/* Settles what depends on cuBLASLt, if that is what the open library is. */
void cx_cudnn_note_dependency(cx_cudnn *cudnn, cx_library *library);

/* Turns a status other than success into ours, with a message that names it and the call. */
cx_status cx_cudnn_failure(const cx_cudnn *cudnn, cx_enum status, const char *function);

static inline cx_status cx_cudnn_check(const cx_cudnn *cudnn, cx_enum status,
                                       const char *function) {
  return status == 0 ? CX_OK : cx_cudnn_failure(cudnn, status, function);
}

void cx_cudnn_say_missing(const cx_cudnn *cudnn, const char *function);

/* A missing function fails as unsupported, so that only the work that needs it is lost. */
#define CX_CUDNN(cudnn, name, ...)                                                                 \
  ((cudnn)->name ? cx_cudnn_check(cudnn, (cudnn)->name(__VA_ARGS__), "cudnn" #name)                \
                 : (cx_cudnn_say_missing(cudnn, "cudnn" #name), CX_UNSUPPORTED))
/* Leaves the current message alone. */
#define CX_CUDNN_DESTROY(cudnn, name, object) ((void)((cudnn)->name && (cudnn)->name(object)))

#endif
