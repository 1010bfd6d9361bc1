#include "loader/cudnn.h"

#include <string.h>

#include "loader/cudnn_support.h"

typedef struct {
  const char *name;
  int first, last;
  size_t offset;
} function_entry;

static const function_entry functions[] = {
#define CX_CUDNN_FUNCTION(first, last, result, name, parameters)                                   \
  {"cudnn" #name, first, last, offsetof(cx_cudnn, name)},
#include "loader/cudnn_functions.h"
};

static cx_capabilities capabilities_of(int release, int patch) {
  return (cx_capabilities){
      .dilation = release >= 600,
      .groups = release >= 700,
      .math_types = release >= 700,
      .quick_strided_sum = release >= 900,
      .stream_capture = release >= 803,
      .tf32 = release >= 800,
      .ranked_algorithms = release >= 700,
      .deterministic_pooling = release >= 600,
      .long_batches = release >= 600,
      .any_epsilon = release >= 705,
      .nonfused_winograd = release >= 501,
      .tiled_filter_gradient = release >= 600,
      .channels_last = release >= 800,
      .fused_relu = release >= 600,
      .rnn_dropout = release >= 501,
      .rnn_algorithms = release >= 600,
      .rnn_arithmetic = release > 701 || (release == 701 && patch >= 4),
      .rnn_api_v8 = release >= 800,
      .uploads_lengths = release >= 900,
      .fused_bias = release >= 701,
      .graphs = release >= 800,
      .mature_graphs = release >= 803,
      .safe_compilation = release >= 900,
      .status_categories = release >= 900,
  };
}

/* Without one of these nothing can run. */
static bool is_essential(const char *name) {
  static const char *const names[] = {"cudnnGetErrorString",
                                      "cudnnCreate",
                                      "cudnnDestroy",
                                      "cudnnSetStream",
                                      "cudnnCreateTensorDescriptor",
                                      "cudnnSetTensorNdDescriptor"};
  for (int i = 0; i < CX_COUNT(names); i++)
    if (strcmp(name, names[i]) == 0) return true;
  return false;
}

cx_status cx_cudnn_bind(cx_cudnn *cudnn, cx_library *library, const char *path) {
  *cudnn = (cx_cudnn){.path = path, .library = library};
  cudnn->GetVersion = (size_t(*)(void))cx_library_function(library, "cudnnGetVersion");
  if (!cudnn->GetVersion) return cx_fail(CX_FAILED, "it is not cuDNN: it has no cudnnGetVersion");
  cudnn->reported_version = cudnn->GetVersion();
  cx_version version = cx_version_decode(cudnn->reported_version);
  cudnn->major = version.number[CX_MAJOR];
  cudnn->minor = version.number[CX_MINOR];
  cudnn->patch = version.number[CX_PATCH];

  int release = cudnn->major * 100 + cudnn->minor;
  cudnn->can = capabilities_of(release, cudnn->patch);
  for (int i = 0; i < CX_COUNT(functions); i++) {
    const function_entry *entry = &functions[i];
    if (release < entry->first || release > entry->last) continue;
    cx_function function = cx_library_function(library, entry->name);
    if (!function && is_essential(entry->name))
      return cx_fail(CX_FAILED, "cuDNN %d.%d.%d lacks %s, which %d.%d to %d.x should have",
                     cudnn->major, cudnn->minor, cudnn->patch, entry->name, entry->first / 100,
                     entry->first % 100, entry->last / 100);
    memcpy((char *)cudnn + entry->offset, &function, sizeof function);
  }
  return CX_OK;
}

void cx_cudnn_note_dependency(cx_cudnn *cudnn, cx_library *library) {
  size_t (*version)(void) = (size_t(*)(void))cx_library_function(library, "cublasLtGetVersion");
  if (version) cudnn->cublaslt_version = version();
}

void cx_cudnn_say_missing(const cx_cudnn *cudnn, const char *function) {
  cx_set_message("this needs %s, which cuDNN %d.%d.%d (%s) lacks: use a later release", function,
                 cudnn->major, cudnn->minor, cudnn->patch, cudnn->path);
}

static cx_status kind_of(const cx_cudnn *cudnn, cx_enum status) {
  enum { ALLOC_FAILED = 2, ARCH_MISMATCH = 6, NOT_SUPPORTED = 9 };
  enum { NOT_SUPPORTED_CATEGORY = 3, HOST_ALLOC_FAILED = 4003, DEVICE_ALLOC_FAILED = 4004 };
  if (cudnn->can.status_categories) {
    if (status == HOST_ALLOC_FAILED || status == DEVICE_ALLOC_FAILED) return CX_NO_MEMORY;
    return status / 1000 == NOT_SUPPORTED_CATEGORY ? CX_UNSUPPORTED : CX_FAILED;
  }
  if (status == ALLOC_FAILED) return CX_NO_MEMORY;
  return status == NOT_SUPPORTED || status == ARCH_MISMATCH ? CX_UNSUPPORTED : CX_FAILED;
}

cx_status cx_cudnn_failure(const cx_cudnn *cudnn, cx_enum status, const char *function) {
  char detail[1024] = "";
  if (cudnn->GetLastErrorString) cudnn->GetLastErrorString(detail, sizeof detail);
  return cx_fail(kind_of(cudnn, status), "%s failed with %s (%u) in cuDNN %d.%d.%d (%s)%s%s",
                 function, cudnn->GetErrorString(status), status, cudnn->major, cudnn->minor,
                 cudnn->patch, cudnn->path, detail[0] ? ": " : "", detail);
}
