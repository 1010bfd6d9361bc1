# The sources, by folder of csrc. add_sources(LIST FOLDER FILE...) appends to a list.
macro(add_sources list folder)
  foreach(name ${ARGN})
    list(APPEND ${list} ${PROJECT_SOURCE_DIR}/csrc/${folder}/${name})
  endforeach()
endmacro()

add_sources(native_sources base
  arena.c cache.c error.c half.c host_copy.c os_posix.c os_posix_child.c os_posix_files.c
  os_posix_threads.c os_win32.c os_win32_child.c os_win32_files.c os_win32_threads.c path.c store.c
  view.c)
add_sources(native_sources loader
  cublas.c cudnn.c cudnn_discovery.c cudnn_discovery_text.c cudnn_install.c cudnn_open.c
  cudnn_probe.c cudnn_support.c driver.c load.c machine.c nvrtc.c toolkit.c)
add_sources(native_sources loader/search
  alias.c binary.c places.c probe.c search.c version.c)
add_sources(native_sources cuda
  allocator.c collector.c device.c event.c graph.c jit.c jit_cache.c jit_compile.c pinned.c stream.c
  transfer.c)
add_sources(native_sources tensor
  layout.c storage.c tensor.c)
add_sources(native_sources backends
  conv_text.c map.c reduce.c rnn_weights.c stream_context.c)
add_sources(native_sources backends/cpu
  activation.c backend.c batch_norm.c conv.c conv_depthwise.c conv_im2col.c conv_shape.c
  conv_store.c conv_winograd.c gemm.c gemm_kernels.c lrn.c map.c matmul.c nll_loss.c parallel.c
  pool.c reduce.c resample.c rnn.c rnn_cells.c scratch.c softmax.c)
add_sources(native_sources backends/cuda
  blas.c cat.c depthwise.c epilogue.c fallback.c index.c loss.c map.c mask.c nn_pool.c random.c
  reduce.c resample.c samples.c scan.c sequence.c sleep.c softmax.c sort.c)
add_sources(native_sources backends/cudnn
  activation.c backend.c batch_norm.c bias.c chunks.c copy.c descriptors.c errata.c lrn.c pool.c
  softmax.c)
add_sources(native_sources backends/cudnn/conv
  autotune.c builder.c choose.c depthwise_plan.c graph_api.c heuristics.c legacy_api.c
  legacy_descriptors.c op_graph.c plan.c replay.c rewrite.c tuning_file.c)
add_sources(native_sources backends/cudnn/rnn
  api_v5.c api_v8.c batch.c dropout.c model.c run.c)
add_sources(native_sources ops
  activation.c batch_norm.c binary_op.c checks.c context.c conv.c copy.c cuda_graph.c dispatch.c
  host_random.c index.c layer_io.c lrn.c map.c matmul.c nll_loss.c nn_pool.c order.c peers.c pool.c
  random.c reduce.c resample.c rnn.c rnn_shape.c samples.c softmax.c)
add_sources(binding_sources binding
  batch_norm.c binary_op.c call.c cat.c chain.c command.c conv.c conv_layer.c copy.c core.c
  cuda_classes.c cuda_copy.c cuda_devices.c cuda_forms.c cuda_graph.c cuda_maths.c cuda_storage.c
  cuda_streams.c cuda_tensor.c cuda_views.c cutorch.c doctor.c index.c kernels.c layers.c map.c
  matmul.c nll_loss.c nn_pool.c order.c random.c raw.c reduce.c resample.c rnn.c runtime.c samples.c
  settings.c state.c tensor.c values.c views.c)
add_sources(kernel_sources kernels
  cat.cu cat.h common.cuh common.h depthwise.cu depthwise.h epilogue.cu epilogue.h index.cu index.h
  loss.cu loss.h mask.cu mask.h nn_pool.cu nn_pool.h nn_rows.h pointwise.cu pointwise.h
  pointwise_rows.h random.cu random.h random_rows.h reduce.cu reduce.cuh reduce.h reduce_rows.h
  resample.cu resample.h samples.cu samples.h samples_rows.h scan.cu scan.h sequence.cu sequence.h
  sleep.cu sleep.h softmax.cu softmax.h sort.cu sort.h torch_rows.h)
