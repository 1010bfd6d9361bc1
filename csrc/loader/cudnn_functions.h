/* Every cuDNN function that cudnnx calls. Define the macro, then include this list:
 *   CX_CUDNN_FUNCTION(first, last, result, name without "cudnn", (parameters))
 * first and last are major * 100 + minor: the releases in which we bind the function. */
/* clang-format off */
CX_CUDNN_FUNCTION(500, 999, size_t, GetVersion, (void))
CX_CUDNN_FUNCTION(706, 999, size_t, GetCudartVersion, (void))
CX_CUDNN_FUNCTION(500, 999, const char *, GetErrorString, (cx_enum status))
CX_CUDNN_FUNCTION(900, 999, void, GetLastErrorString, (char *text, size_t capacity))
CX_CUDNN_FUNCTION(500, 999, cx_enum, Create, (cudnnHandle_t *handle))
CX_CUDNN_FUNCTION(500, 999, cx_enum, Destroy, (cudnnHandle_t handle))
CX_CUDNN_FUNCTION(500, 999, cx_enum, SetStream, (cudnnHandle_t handle, CUstream stream))

CX_CUDNN_FUNCTION(500, 999, cx_enum, CreateTensorDescriptor, (cx_tensor_desc *tensor))
CX_CUDNN_FUNCTION(500, 999, cx_enum, DestroyTensorDescriptor, (cx_tensor_desc tensor))
CX_CUDNN_FUNCTION(500, 999, cx_enum, SetTensorNdDescriptor,
  (cx_tensor_desc tensor, cx_enum type, int rank, const int *size, const int *stride))
CX_CUDNN_FUNCTION(500, 999, cx_enum, TransformTensor,
  (cudnnHandle_t, const void *alpha, cx_tensor_desc, const void *from, const void *beta, cx_tensor_desc, void *to))
CX_CUDNN_FUNCTION(500, 999, cx_enum, AddTensor,
  (cudnnHandle_t, const void *alpha, cx_tensor_desc, const void *from, const void *beta, cx_tensor_desc, void *to))

CX_CUDNN_FUNCTION(500, 999, cx_enum, CreateFilterDescriptor, (cx_filter_desc *filter))
CX_CUDNN_FUNCTION(500, 999, cx_enum, DestroyFilterDescriptor, (cx_filter_desc filter))
CX_CUDNN_FUNCTION(500, 999, cx_enum, SetFilterNdDescriptor,
  (cx_filter_desc filter, cx_enum type, cx_enum layout, int rank, const int *size))
CX_CUDNN_FUNCTION(500, 999, cx_enum, CreateConvolutionDescriptor, (cx_conv_desc *conv))
CX_CUDNN_FUNCTION(500, 999, cx_enum, DestroyConvolutionDescriptor, (cx_conv_desc conv))
CX_CUDNN_FUNCTION(500, 999, cx_enum, SetConvolutionNdDescriptor,
  (cx_conv_desc conv, int spatial, const int *pad, const int *stride, const int *dilation, cx_enum mode, cx_enum arithmetic))
CX_CUDNN_FUNCTION(700, 999, cx_enum, SetConvolutionGroupCount, (cx_conv_desc conv, int groups))
CX_CUDNN_FUNCTION(700, 999, cx_enum, SetConvolutionMathType, (cx_conv_desc conv, cx_enum math))

CX_CUDNN_FUNCTION(500, 699, cx_enum, GetConvolutionForwardAlgorithm,
  (cudnnHandle_t, cx_tensor_desc x, cx_filter_desc w, cx_conv_desc, cx_tensor_desc y, cx_enum preference, size_t limit, cx_enum *algorithm))
CX_CUDNN_FUNCTION(500, 699, cx_enum, GetConvolutionBackwardDataAlgorithm,
  (cudnnHandle_t, cx_filter_desc w, cx_tensor_desc y, cx_conv_desc, cx_tensor_desc x, cx_enum preference, size_t limit, cx_enum *algorithm))
CX_CUDNN_FUNCTION(500, 699, cx_enum, GetConvolutionBackwardFilterAlgorithm,
  (cudnnHandle_t, cx_tensor_desc x, cx_tensor_desc y, cx_conv_desc, cx_filter_desc w, cx_enum preference, size_t limit, cx_enum *algorithm))
CX_CUDNN_FUNCTION(700, 999, cx_enum, GetConvolutionForwardAlgorithm_v7,
  (cudnnHandle_t, cx_tensor_desc x, cx_filter_desc w, cx_conv_desc, cx_tensor_desc y, int room, int *count, cx_algo_perf *ranks))
CX_CUDNN_FUNCTION(700, 999, cx_enum, GetConvolutionBackwardDataAlgorithm_v7,
  (cudnnHandle_t, cx_filter_desc w, cx_tensor_desc y, cx_conv_desc, cx_tensor_desc x, int room, int *count, cx_algo_perf *ranks))
CX_CUDNN_FUNCTION(700, 999, cx_enum, GetConvolutionBackwardFilterAlgorithm_v7,
  (cudnnHandle_t, cx_tensor_desc x, cx_tensor_desc y, cx_conv_desc, cx_filter_desc w, int room, int *count, cx_algo_perf *ranks))
CX_CUDNN_FUNCTION(500, 999, cx_enum, GetConvolutionForwardWorkspaceSize,
  (cudnnHandle_t, cx_tensor_desc x, cx_filter_desc w, cx_conv_desc, cx_tensor_desc y, cx_enum algorithm, size_t *bytes))
CX_CUDNN_FUNCTION(500, 999, cx_enum, GetConvolutionBackwardDataWorkspaceSize,
  (cudnnHandle_t, cx_filter_desc w, cx_tensor_desc y, cx_conv_desc, cx_tensor_desc x, cx_enum algorithm, size_t *bytes))
CX_CUDNN_FUNCTION(500, 999, cx_enum, GetConvolutionBackwardFilterWorkspaceSize,
  (cudnnHandle_t, cx_tensor_desc x, cx_tensor_desc y, cx_conv_desc, cx_filter_desc w, cx_enum algorithm, size_t *bytes))

CX_CUDNN_FUNCTION(500, 999, cx_enum, ConvolutionForward,
  (cudnnHandle_t, const void *alpha, cx_tensor_desc, const void *x, cx_filter_desc, const void *w, cx_conv_desc,
   cx_enum algorithm, void *workspace, size_t bytes, const void *beta, cx_tensor_desc, void *y))
CX_CUDNN_FUNCTION(500, 999, cx_enum, ConvolutionBackwardData,
  (cudnnHandle_t, const void *alpha, cx_filter_desc, const void *w, cx_tensor_desc, const void *y, cx_conv_desc,
   cx_enum algorithm, void *workspace, size_t bytes, const void *beta, cx_tensor_desc, void *x))
CX_CUDNN_FUNCTION(500, 999, cx_enum, ConvolutionBackwardFilter,
  (cudnnHandle_t, const void *alpha, cx_tensor_desc, const void *x, cx_tensor_desc, const void *y, cx_conv_desc,
   cx_enum algorithm, void *workspace, size_t bytes, const void *beta, cx_filter_desc, void *w))
CX_CUDNN_FUNCTION(500, 999, cx_enum, ConvolutionBackwardBias,
  (cudnnHandle_t, const void *alpha, cx_tensor_desc, const void *y, const void *beta, cx_tensor_desc, void *bias))
CX_CUDNN_FUNCTION(600, 999, cx_enum, ConvolutionBiasActivationForward,
  (cudnnHandle_t, const void *alpha, cx_tensor_desc, const void *x, cx_filter_desc, const void *w, cx_conv_desc,
   cx_enum algorithm, void *workspace, size_t bytes, const void *residual_scale, cx_tensor_desc, const void *residual,
   cx_tensor_desc, const void *bias, cx_activation_desc, cx_tensor_desc, void *y))

CX_CUDNN_FUNCTION(500, 999, cx_enum, CreateActivationDescriptor, (cx_activation_desc *activation))
CX_CUDNN_FUNCTION(500, 999, cx_enum, DestroyActivationDescriptor, (cx_activation_desc activation))
CX_CUDNN_FUNCTION(500, 999, cx_enum, SetActivationDescriptor,
  (cx_activation_desc activation, cx_enum mode, cx_enum nan_rule, double ceiling))
CX_CUDNN_FUNCTION(500, 999, cx_enum, ActivationForward,
  (cudnnHandle_t, cx_activation_desc, const void *alpha, cx_tensor_desc, const void *x, const void *beta, cx_tensor_desc, void *y))
CX_CUDNN_FUNCTION(500, 999, cx_enum, ActivationBackward,
  (cudnnHandle_t, cx_activation_desc, const void *alpha, cx_tensor_desc, const void *y, cx_tensor_desc, const void *dy,
   cx_tensor_desc, const void *x, const void *beta, cx_tensor_desc, void *dx))

CX_CUDNN_FUNCTION(500, 999, cx_enum, CreatePoolingDescriptor, (cx_pooling_desc *pooling))
CX_CUDNN_FUNCTION(500, 999, cx_enum, DestroyPoolingDescriptor, (cx_pooling_desc pooling))
CX_CUDNN_FUNCTION(500, 999, cx_enum, SetPoolingNdDescriptor,
  (cx_pooling_desc pooling, cx_enum mode, cx_enum nan_rule, int spatial, const int *window, const int *pad, const int *stride))
CX_CUDNN_FUNCTION(500, 999, cx_enum, PoolingForward,
  (cudnnHandle_t, cx_pooling_desc, const void *alpha, cx_tensor_desc, const void *x, const void *beta, cx_tensor_desc, void *y))
CX_CUDNN_FUNCTION(500, 999, cx_enum, PoolingBackward,
  (cudnnHandle_t, cx_pooling_desc, const void *alpha, cx_tensor_desc, const void *y, cx_tensor_desc, const void *dy,
   cx_tensor_desc, const void *x, const void *beta, cx_tensor_desc, void *dx))

CX_CUDNN_FUNCTION(500, 999, cx_enum, SoftmaxForward,
  (cudnnHandle_t, cx_enum algorithm, cx_enum mode, const void *alpha, cx_tensor_desc, const void *x, const void *beta, cx_tensor_desc, void *y))
CX_CUDNN_FUNCTION(500, 999, cx_enum, SoftmaxBackward,
  (cudnnHandle_t, cx_enum algorithm, cx_enum mode, const void *alpha, cx_tensor_desc, const void *y, cx_tensor_desc, const void *dy,
   const void *beta, cx_tensor_desc, void *dx))

CX_CUDNN_FUNCTION(500, 999, cx_enum, CreateLRNDescriptor, (cx_lrn_desc *lrn))
CX_CUDNN_FUNCTION(500, 999, cx_enum, DestroyLRNDescriptor, (cx_lrn_desc lrn))
CX_CUDNN_FUNCTION(500, 999, cx_enum, SetLRNDescriptor, (cx_lrn_desc lrn, unsigned size, double alpha, double beta, double k))
CX_CUDNN_FUNCTION(500, 999, cx_enum, LRNCrossChannelForward,
  (cudnnHandle_t, cx_lrn_desc, cx_enum mode, const void *alpha, cx_tensor_desc, const void *x, const void *beta, cx_tensor_desc, void *y))
CX_CUDNN_FUNCTION(500, 999, cx_enum, LRNCrossChannelBackward,
  (cudnnHandle_t, cx_lrn_desc, cx_enum mode, const void *alpha, cx_tensor_desc, const void *y, cx_tensor_desc, const void *dy,
   cx_tensor_desc, const void *x, const void *beta, cx_tensor_desc, void *dx))

CX_CUDNN_FUNCTION(500, 999, cx_enum, BatchNormalizationForwardInference,
  (cudnnHandle_t, cx_enum mode, const void *alpha, const void *beta, cx_tensor_desc, const void *x, cx_tensor_desc, void *y,
   cx_tensor_desc vectors, const void *weight, const void *bias, const void *mean, const void *variance, double epsilon))
CX_CUDNN_FUNCTION(500, 999, cx_enum, BatchNormalizationForwardTraining,
  (cudnnHandle_t, cx_enum mode, const void *alpha, const void *beta, cx_tensor_desc, const void *x, cx_tensor_desc, void *y,
   cx_tensor_desc vectors, const void *weight, const void *bias, double momentum, void *mean, void *variance, double epsilon,
   void *batch_mean, void *batch_scale))
CX_CUDNN_FUNCTION(500, 999, cx_enum, BatchNormalizationBackward,
  (cudnnHandle_t, cx_enum mode, const void *alpha, const void *beta, const void *vector_alpha, const void *vector_beta,
   cx_tensor_desc, const void *x, cx_tensor_desc, const void *dy, cx_tensor_desc, void *dx, cx_tensor_desc vectors,
   const void *weight, void *weight_gradient, void *bias_gradient, double epsilon, const void *batch_mean, const void *batch_scale))

CX_CUDNN_FUNCTION(500, 999, cx_enum, SetTensor, (cudnnHandle_t, cx_tensor_desc, void *values, const void *value))

CX_CUDNN_FUNCTION(500, 999, cx_enum, CreateDropoutDescriptor, (cx_dropout_desc *dropout))
CX_CUDNN_FUNCTION(500, 999, cx_enum, DestroyDropoutDescriptor, (cx_dropout_desc dropout))
CX_CUDNN_FUNCTION(500, 999, cx_enum, DropoutGetStatesSize, (cudnnHandle_t, size_t *bytes))
CX_CUDNN_FUNCTION(500, 999, cx_enum, SetDropoutDescriptor,
  (cx_dropout_desc, cudnnHandle_t, float dropout, void *generator, size_t bytes, unsigned long long seed))
CX_CUDNN_FUNCTION(500, 999, cx_enum, CreateRNNDescriptor, (cx_rnn_desc *rnn))
CX_CUDNN_FUNCTION(500, 999, cx_enum, DestroyRNNDescriptor, (cx_rnn_desc rnn))

CX_CUDNN_FUNCTION(500, 599, cx_enum, SetRNNDescriptor,
  (cx_rnn_desc, int hidden, int layers, cx_dropout_desc, cx_enum input, cx_enum direction, cx_enum cell, cx_enum arithmetic))
CX_CUDNN_FUNCTION(600, 799, cx_enum, SetRNNDescriptor_v6,
  (cudnnHandle_t, cx_rnn_desc, int hidden, int layers, cx_dropout_desc, cx_enum input, cx_enum direction, cx_enum cell,
   cx_enum algorithm, cx_enum arithmetic))
CX_CUDNN_FUNCTION(700, 799, cx_enum, SetRNNMatrixMathType, (cx_rnn_desc, cx_enum math))
CX_CUDNN_FUNCTION(500, 799, cx_enum, GetRNNParamsSize, (cudnnHandle_t, cx_rnn_desc, cx_tensor_desc x, size_t *bytes, cx_enum type))
CX_CUDNN_FUNCTION(500, 799, cx_enum, GetRNNLinLayerMatrixParams,
  (cudnnHandle_t, cx_rnn_desc, int pseudo_layer, cx_tensor_desc x, cx_filter_desc, const void *w, int part, cx_filter_desc shape, void **matrix))
CX_CUDNN_FUNCTION(500, 799, cx_enum, GetRNNLinLayerBiasParams,
  (cudnnHandle_t, cx_rnn_desc, int pseudo_layer, cx_tensor_desc x, cx_filter_desc, const void *w, int part, cx_filter_desc shape, void **bias))
CX_CUDNN_FUNCTION(500, 799, cx_enum, GetRNNWorkspaceSize, (cudnnHandle_t, cx_rnn_desc, int steps, const cx_tensor_desc *x, size_t *bytes))
CX_CUDNN_FUNCTION(500, 799, cx_enum, GetRNNTrainingReserveSize,
  (cudnnHandle_t, cx_rnn_desc, int steps, const cx_tensor_desc *x, size_t *bytes))
CX_CUDNN_FUNCTION(500, 799, cx_enum, RNNForwardInference,
  (cudnnHandle_t, cx_rnn_desc, int steps, const cx_tensor_desc *, const void *x, cx_tensor_desc, const void *hx,
   cx_tensor_desc, const void *cx, cx_filter_desc, const void *w, const cx_tensor_desc *, void *y, cx_tensor_desc, void *hy,
   cx_tensor_desc, void *cy, void *workspace, size_t workspace_bytes))
CX_CUDNN_FUNCTION(500, 799, cx_enum, RNNForwardTraining,
  (cudnnHandle_t, cx_rnn_desc, int steps, const cx_tensor_desc *, const void *x, cx_tensor_desc, const void *hx,
   cx_tensor_desc, const void *cx, cx_filter_desc, const void *w, const cx_tensor_desc *, void *y, cx_tensor_desc, void *hy,
   cx_tensor_desc, void *cy, void *workspace, size_t workspace_bytes, void *reserve, size_t reserve_bytes))
CX_CUDNN_FUNCTION(500, 799, cx_enum, RNNBackwardData,
  (cudnnHandle_t, cx_rnn_desc, int steps, const cx_tensor_desc *, const void *y, const cx_tensor_desc *, const void *dy,
   cx_tensor_desc, const void *dhy, cx_tensor_desc, const void *dcy, cx_filter_desc, const void *w, cx_tensor_desc, const void *hx,
   cx_tensor_desc, const void *cx, const cx_tensor_desc *, void *dx, cx_tensor_desc, void *dhx, cx_tensor_desc, void *dcx,
   void *workspace, size_t workspace_bytes, void *reserve, size_t reserve_bytes))
CX_CUDNN_FUNCTION(500, 799, cx_enum, RNNBackwardWeights,
  (cudnnHandle_t, cx_rnn_desc, int steps, const cx_tensor_desc *, const void *x, cx_tensor_desc, const void *hx,
   const cx_tensor_desc *, const void *y, const void *workspace, size_t workspace_bytes, cx_filter_desc, void *dw,
   const void *reserve, size_t reserve_bytes))

CX_CUDNN_FUNCTION(800, 999, cx_enum, SetRNNDescriptor_v8,
  (cx_rnn_desc, cx_enum algorithm, cx_enum cell, cx_enum biases, cx_enum direction, cx_enum input, cx_enum type, cx_enum arithmetic,
   cx_enum math, int32_t inputs, int32_t hidden, int32_t projection, int32_t layers, cx_dropout_desc, uint32_t flags))
CX_CUDNN_FUNCTION(800, 999, cx_enum, CreateRNNDataDescriptor, (cx_rnn_data_desc *data))
CX_CUDNN_FUNCTION(800, 999, cx_enum, DestroyRNNDataDescriptor, (cx_rnn_data_desc data))
CX_CUDNN_FUNCTION(800, 999, cx_enum, SetRNNDataDescriptor,
  (cx_rnn_data_desc, cx_enum type, cx_enum layout, int steps, int sequences, int width, const int *lengths, void *padding))
CX_CUDNN_FUNCTION(800, 999, cx_enum, GetRNNWeightSpaceSize, (cudnnHandle_t, cx_rnn_desc, size_t *bytes))
CX_CUDNN_FUNCTION(800, 999, cx_enum, GetRNNWeightParams,
  (cudnnHandle_t, cx_rnn_desc, int32_t pseudo_layer, size_t bytes, const void *w, int32_t part, cx_tensor_desc, void **matrix, cx_tensor_desc, void **bias))
CX_CUDNN_FUNCTION(800, 999, cx_enum, GetRNNTempSpaceSizes,
  (cudnnHandle_t, cx_rnn_desc, cx_enum mode, cx_rnn_data_desc x, size_t *workspace_bytes, size_t *reserve_bytes))
CX_CUDNN_FUNCTION(800, 999, cx_enum, RNNForward,
  (cudnnHandle_t, cx_rnn_desc, cx_enum mode, const int32_t *lengths, cx_rnn_data_desc, const void *x, cx_rnn_data_desc, void *y,
   cx_tensor_desc, const void *hx, void *hy, cx_tensor_desc, const void *cx, void *cy, size_t weight_bytes, const void *w,
   size_t workspace_bytes, void *workspace, size_t reserve_bytes, void *reserve))
CX_CUDNN_FUNCTION(800, 999, cx_enum, RNNBackwardData_v8,
  (cudnnHandle_t, cx_rnn_desc, const int32_t *lengths, cx_rnn_data_desc, const void *y, const void *dy, cx_rnn_data_desc, void *dx,
   cx_tensor_desc, const void *hx, const void *dhy, void *dhx, cx_tensor_desc, const void *cx, const void *dcy, void *dcx,
   size_t weight_bytes, const void *w, size_t workspace_bytes, void *workspace, size_t reserve_bytes, void *reserve))
CX_CUDNN_FUNCTION(800, 999, cx_enum, RNNBackwardWeights_v8,
  (cudnnHandle_t, cx_rnn_desc, cx_enum mode, const int32_t *lengths, cx_rnn_data_desc, const void *x, cx_tensor_desc, const void *hx,
   cx_rnn_data_desc, const void *y, size_t weight_bytes, void *dw, size_t workspace_bytes, void *workspace,
   size_t reserve_bytes, void *reserve))

CX_CUDNN_FUNCTION(800, 999, cx_enum, BackendCreateDescriptor, (cx_enum kind, cx_backend_desc *descriptor))
CX_CUDNN_FUNCTION(800, 999, cx_enum, BackendDestroyDescriptor, (cx_backend_desc descriptor))
CX_CUDNN_FUNCTION(800, 999, cx_enum, BackendSetAttribute,
  (cx_backend_desc descriptor, cx_enum attribute, cx_enum type, int64_t count, const void *values))
CX_CUDNN_FUNCTION(800, 999, cx_enum, BackendGetAttribute,
  (cx_backend_desc descriptor, cx_enum attribute, cx_enum type, int64_t room, int64_t *count, void *values))
CX_CUDNN_FUNCTION(800, 999, cx_enum, BackendFinalize, (cx_backend_desc descriptor))
CX_CUDNN_FUNCTION(800, 999, cx_enum, BackendExecute, (cudnnHandle_t, cx_backend_desc plan, cx_backend_desc pointers))
/* clang-format on */
#undef CX_CUDNN_FUNCTION
