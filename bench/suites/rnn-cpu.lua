local ffi = require 'ffi'
local lstm = require 'lstm'

return {
  title = 'LSTM on the CPU',
  method = lstm.METHOD .. ' One thread is timed by the processor time that it uses.',
  columns = lstm.COLUMNS,
  run = function(bench)
    ffi.C.setenv('CUDNNX_DEVICE', 'cpu', 1)
    ffi.C.setenv('OMP_NUM_THREADS', tostring(bench.options.threads), 1)
    bench.note('threads', tostring(bench.options.threads))
    lstm.run(bench, {
      device = 'cpu',
      precisions = { 'float' },
      batches = { 1, 4, 16, 64 },
      rounds = bench.options.simulator and 1 or 7,
      seconds = 0.05,
      goal = "an LSTM takes at most 1.5 times PyTorch's time on the CPU",
      limit = 1.5,
    })
  end,
}
