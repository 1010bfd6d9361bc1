-- What this process is being tested against, and the variables that choose another backend.
local files = require 'support.files'

local function variable(name)
  local value = os.getenv(name)
  return value ~= '' and value or nil
end

local backend = {}

backend.root = files.absolute(debug.getinfo(1, 'S').source:match('^@(.*)test/support/[^/]*$'))
backend.build = variable('CUDNNX_TEST_BUILD') or backend.root .. '/build'
-- Where .ci/run keeps the real cuDNNs and NVIDIA's headers.
backend.downloads = (variable('XDG_CACHE_HOME') or (variable('HOME') or '') .. '/.cache')
  .. '/cudnnx-ci'
-- '5.1', which LuaJIT is too, or '5.2'.
backend.lua = _VERSION:match('[%d.]+')
-- The interpreter that started the run.
backend.luajit = variable('CUDNNX_TEST_LUAJIT') or 'luajit'
backend.torchPrefix = variable('TORCH_PREFIX')
backend.torchInterpreter = backend.torchPrefix
  and backend.torchPrefix .. (backend.lua == '5.1' and '/bin/luajit' or '/bin/lua')
backend.sanitized = variable('CUDNNX_TEST_SANITIZER') ~= nil
backend.torch = variable('CUDNNX_TEST_TORCH') ~= nil

-- 'cpu', 'sim5' to 'sim9', 'real-8.9' and the like, 'gpu', or 'none' for spec/once.
backend.name = variable('CUDNNX_TEST_BACKEND') or 'none'
backend.types = { 'float', 'double', 'half' }

-- The folder of the simulated cuDNN behind a backend, or nil if it has none.
function backend.simulator(name)
  local folder = name:match('^real%-.+') or name:match('^sim%d$') and 'cudnn-' .. name:sub(4)
  return folder and backend.build .. '/sim/' .. folder
end

-- Beside a real cuDNN lie the real cuBLAS and NVRTC, so the simulated ones have a folder apart.
function backend.toolkit(name)
  local major = name:match('^real%-(%d+)')
  return major and backend.build .. '/sim/toolkit-' .. math.max(tonumber(major), 7)
end

backend.simulated = backend.simulator(backend.name) ~= nil
backend.hybrid = backend.name:match('^real') ~= nil
backend.gpu = backend.simulated or backend.name == 'gpu'
backend.device = backend.gpu and 'gpu' or 'cpu'
-- Whether our own kernels run. The simulated NVRTC is built only where there is a real one.
backend.kernels = backend.gpu
  and variable('CUDNNX_NVRTC') ~= 'none'
  and (not backend.simulated or files.exists(backend.build .. '/sim/cudnn-9/libnvrtc.so.13'))
backend.major = tonumber(backend.name:match('%d+'))
-- Real cuDNN plans without a device from 9.8.
backend.canPlanForReal = (tonumber(backend.name:match('^real%-9%.(%d+)$')) or 0) >= 8

-- Each simulated major gets a GPU and a driver of its own time.
local MACHINES = {
  [5] = { capability = '6.1', driver = '8000' },
  [6] = { capability = '6.1', driver = '8000' },
  [7] = { capability = '7.0', driver = '10020' },
  [8] = { capability = '8.0', driver = '12020' },
  [9] = { capability = '9.0', driver = '13010' },
}

-- The variables that select a backend; false means unset. A real GPU keeps the user's own.
function backend.environment(name)
  if name == 'gpu' then
    return { CUDNNX_TEST_BACKEND = name, CUDNNX_DEVICE = 'gpu' }
  end
  local simulator = backend.simulator(name)
  assert(simulator or name == 'cpu' or name == 'none', 'no backend is called ' .. name)
  local machine = MACHINES[tonumber(name:match('%d+'))] or {}
  return {
    SIM_GPU_CAPABILITY = machine.capability or false,
    SIM_DRIVER_VERSION = machine.driver or false,
    CUDNNX_TEST_BACKEND = name,
    CUDNNX_DEVICE = simulator and 'gpu' or name == 'cpu' and 'cpu',
    CUDNN_PATH = simulator or false,
    LD_LIBRARY_PATH = simulator and backend.build .. '/sim/driver' or false,
    CUDNNX_CUBLAS = backend.toolkit(name) or false,
    CUDNNX_NVRTC = backend.toolkit(name) or false,
    CUDNNX_SEARCH_PATH = false,
    CUDNNX_VERSION = false,
    CUDA_VISIBLE_DEVICES = false,
  }
end

-- Only the library knows which cuDNN a real machine has.
return setmetatable(backend, {
  __index = function(_, key)
    if key == 'major' and backend.name == 'gpu' then
      local version = require('cudnnx').version
      return math.floor(version / (version >= 90000 and 10000 or 1000))
    end
  end,
})
