-- Compiles CUDA source and launches its kernels by hand, for the simulator's own specs.
local ffi = require 'ffi'
local nvidia = require 'support.nvidia'

local call = nvidia.call
local cuda = {}

-- What nvrtcGet<what> gives: 'PTX', 'CUBIN' or 'ProgramLog'.
function cuda.output(program, what)
  local size = ffi.new('size_t[1]')
  call('nvrtcGet' .. what .. 'Size', program, size)
  local text = ffi.new('char[?]', size[0] + 1)
  call('nvrtcGet' .. what, program, text)
  return ffi.string(text)
end

-- Gives the program and the status of its compilation.
function cuda.compile(source, options, expression)
  local program = nvidia.create('nvrtcCreateProgram', source, 'test.cu', 0, nil, nil)
  if expression then
    call('nvrtcAddNameExpression', program, expression)
  end
  local list = nvidia.array('const char *', options)
  return program, nvidia.try('nvrtcCompileProgram', program, #options, list)
end

function cuda.ptx(source, arch)
  local program, status = cuda.compile(source, { '-arch=compute_' .. (arch or 90), '--std=c++11' })
  assert(status == 0, cuda.output(program, 'ProgramLog'))
  return cuda.output(program, 'PTX')
end

-- A table that gives each of the image's kernels by name.
function cuda.load(image)
  local module = nvidia.create('cuModuleLoadData', image)
  return setmetatable({}, {
    __index = function(_, name)
      return nvidia.create('cuModuleGetFunction', module, name)
    end,
  }),
    module
end

-- shape: grid and block, each a number or a list of three, shared and stream. An argument is a
-- pointer, a number, which is passed as an int, or a struct. Gives the status.
function cuda.launch(kernel, shape, ...)
  local boxes, pointers = { ... }, ffi.new('void *[16]')
  for index, value in ipairs(boxes) do
    if type(value) == 'number' then
      boxes[index] = ffi.new('int[1]', value)
    elseif not tostring(value):find('struct') then
      boxes[index] = ffi.new('void *[1]', value)
    end
    pointers[index - 1] = boxes[index]
  end
  local function three(size)
    return type(size) == 'table' and size or { size or 1, 1, 1 }
  end
  local g, b, shared = three(shape.grid), three(shape.block), shape.shared or 0
  local status = nvidia.try(
    'cuLaunchKernel',
    kernel,
    g[1],
    g[2],
    g[3],
    b[1],
    b[2],
    b[3],
    shared,
    shape.stream,
    pointers,
    nil
  )
  return status, boxes
end

-- The same, and waits.
function cuda.run(kernel, shape, ...)
  local status = cuda.launch(kernel, shape, ...)
  return status ~= 0 and status or nvidia.try('cuCtxSynchronize')
end

function cuda.upload(element, values)
  local host = nvidia.array(element, values)
  local address = nvidia.allocate(ffi.sizeof(host))
  call('cuMemcpyHtoD_v2', address, host, ffi.sizeof(host))
  return address
end

function cuda.download(element, address, count)
  local host, values = ffi.new(element .. '[?]', count), {}
  call('cuMemcpyDtoH_v2', host, address, ffi.sizeof(host))
  for index = 1, count do
    -- LuaJIT takes some NaNs for values of other types.
    local bits = element == 'double' and ffi.cast('uint64_t *', host)[index - 1]
    values[index] = bits and bits > ffi.new('uint64_t', 0xFFF) * 2 ^ 52 and 0 / 0 or host[index - 1]
  end
  return values
end

-- { f(0), ..., f(count - 1) }
function cuda.tabulate(count, f)
  local values = {}
  for index = 1, count do
    values[index] = f(index - 1)
  end
  return values
end

return cuda
