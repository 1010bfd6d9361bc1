local backend = require 'support.backend'
if backend.name ~= 'sim9' then
  return -- modules are the same on every backend
end

local cuda = require 'support.cuda_source'
local ffi = require 'ffi'
local nvidia = require 'support.nvidia'
local process = require 'support.process'
local sim = require 'support.sim'

nvidia.useGpu(0)

local call, try, refused = nvidia.call, nvidia.try, nvidia.refused

local PUT = [[.version 9.0
.target sm_90
.address_size 64
.visible .entry put(.param .u64 out, .param .u32 value) .maxntid 512, 1, 1 {
  .reg .b32 %r; .reg .b64 %rd;
  ld.param.u64 %rd, [out]; ld.param.u32 %r, [value];
  st.global.u32 [%rd], %r;
}]]

local function tryLoad(image)
  return try('cuModuleLoadData', ffi.new('void *[1]'), image)
end

describe('a simulated module', function()
  local put, module, out

  local function result()
    return cuda.download('int', out, 1)[1]
  end

  before_each(function()
    sim.reset()
    nvidia.useGpu(0)
    local loaded
    loaded, module = cuda.load(PUT)
    put, out = loaded.put, cuda.upload('int', { 0 })
    call('cuCtxSynchronize')
  end)

  after_each(function()
    assert.same({}, sim.violations())
  end)

  it('is refused for an unknown instruction, modifier or register, or a text cut short', function()
    refused('line 7 of the PTX: unknown instruction sust', tryLoad((PUT:gsub('st.global', 'sust'))))
    refused('unknown instruction st.far', tryLoad((PUT:gsub('st.global', 'st.far'))))
    refused("'%q' is not a known register", tryLoad((PUT:gsub('%], %%r', '], %%q'))))
    refused('not PTX', tryLoad('\127ELF'))
    for length = PUT:find('entry') + 5, #PUT - 1, 7 do
      refused('of the PTX', tryLoad(PUT:sub(1, length)))
    end
  end)

  it('is refused for recursion', function()
    local calls = PUT:gsub('%.visible', '.func again() { call again; }\n%0')
      :gsub('st%.', 'call again; %0')
    refused('again recurses', tryLoad(calls))
  end)

  it('must suit the driver and the GPU', function()
    local newer, older = PUT:gsub('9%.0', '9.5'), PUT:gsub('sm_90', 'sm_80')
    local cubin = '// simulated cubin of CUDA %d\n%s'
    assert.same(
      { 222, 218, 0 },
      { tryLoad(newer), tryLoad((PUT:gsub('sm_90', 'sm_100'))), tryLoad(older) }
    )
    assert.equal(0, tryLoad(cubin:format(13050, newer)))
    assert.equal(200, tryLoad(cubin:format(14000, newer)))
    assert.equal(209, tryLoad(cubin:format(13000, older)))
    local log = ffi.new('char[100]')
    local values = nvidia.array('void *', { log, ffi.cast('void *', 100) })
    try('cuModuleLoadDataEx', ffi.new('void *[1]'), newer, 2, nvidia.array('int', { 5, 6 }), values)
    assert.matches('PTX 9.5', ffi.string(log))
  end)

  it('belongs to its context, until it is unloaded', function()
    assert.equal(500, try('cuModuleGetFunction', ffi.new('void *[1]'), module, 'other'))
    nvidia.useGpu(1)
    refused('not a live function', cuda.run(put, {}, out, 1))
    refused('not a live module', try('cuModuleUnload', module))
    nvidia.useGpu(0)
    local before = sim.live().modules
    call('cuModuleUnload', module)
    assert.equal(before - 1, sim.live().modules)
    refused('not a live function', cuda.run(put, {}, out, 1))
  end)

  it('defers a launch, with its arguments copied at the call', function()
    local stream = nvidia.create('cuStreamCreate', 1)
    local _, boxes = cuda.launch(put, { stream = stream }, out, 7)
    boxes[2][0] = 8
    assert.same({ 0, 1, 1 }, { result(), sim.calls('cuLaunchKernel'), sim.totals().kernels })
    call('cuStreamSynchronize', stream)
    assert.equal(7, result())
  end)

  it('has a launch captured, and replayed only while it is loaded', function()
    local stream, graph = nvidia.create('cuStreamCreate', 0), ffi.new('void *[1]')
    call('cuStreamBeginCapture_v2', stream, 0)
    cuda.launch(put, { stream = stream }, out, 7)
    call('cuStreamEndCapture', stream, graph)
    local executable = nvidia.create('cuGraphInstantiateWithFlags', graph[0], 0)
    assert.equal(0, result())
    call('cuGraphLaunch', executable, stream)
    assert.equal(7, result())
    call('cuModuleUnload', module)
    call('cuGraphLaunch', executable, stream)
    refused('unloaded', try('cuStreamSynchronize', stream))
  end)

  it('fails a launch on request, or skips it', function()
    sim.fail({ call = 'cuLaunchKernel', status = 'memory' })
    assert.equal(2, cuda.run(put, {}, out, 7))
    sim.skipKernels()
    assert.equal(0, cuda.run(put, {}, out, 7))
    sim.heal()
    assert.equal(0, result())
  end)

  it('returns from a launch at once under SIM_IDLE', function()
    local code = "io.write(require('support.nvidia').try('cuLaunchKernel'))"
    local options = { backend = backend.name, env = { SIM_IDLE = '1' } }
    assert.equal('0', process.run({ backend.luajit, '-e', code }, options).stdout)
  end)

  it('refuses arguments of the wrong size, or missing', function()
    local buffer = ffi.new('struct { void *out; int value; }', out, 5)
    local function launch(bytes)
      local size = ffi.new('size_t[1]', bytes)
      local extra =
        ffi.new('void *[5]', ffi.cast('void *', 1), buffer, ffi.cast('void *', 2), size, nil)
      return try('cuLaunchKernel', put, 1, 1, 1, 1, 1, 1, 0, nil, nil, extra), size
    end
    refused('have 8 bytes, not the 12', launch(8))
    refused('have 16 bytes, not the 12', launch(16))
    refused('an argument is missing', cuda.run(put, {}, out))
    assert.same({ 0, 5 }, { launch(12), result() })
  end)

  it("refuses launches past the device's limits", function()
    refused('empty', cuda.run(put, { grid = 0 }, out, 1))
    refused('the grid is past', cuda.run(put, { grid = 2 ^ 31 }, out, 1))
    refused('the grid is past', cuda.run(put, { grid = { 1, 65536, 1 } }, out, 1))
    refused('the block is past', cuda.run(put, { block = { 1, 1, 65 } }, out, 1))
    refused('the block is past', cuda.run(put, { block = { 33, 32, 1 } }, out, 1))
    refused('launch bounds', cuda.run(put, { block = 513 }, out, 1))
    refused('the shared memory is past', cuda.run(put, { shared = 49153 }, out, 1))
    refused('more shared memory', try('cuFuncSetAttribute', put, 8, 227 * 1024 + 1))
    call('cuFuncSetAttribute', put, 8, 227 * 1024)
    assert.equal(0, cuda.run(put, { block = 512, shared = 227 * 1024 }, out, 1))
    local value = ffi.new('int[1]')
    call('cuFuncGetAttribute', value, 0, put)
    assert.equal(512, value[0])
  end)
end)
