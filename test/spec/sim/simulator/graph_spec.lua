local backend = require 'support.backend'
local ffi = require 'ffi'
local nvidia = require 'support.nvidia'
local sim = require 'support.sim'

if backend.major < 8 then
  return
end

local call, try, refused = nvidia.call, nvidia.try, nvidia.refused

-- The numbers of NVIDIA's headers, written apart from the simulator's own copy.
local ENGINE, CONFIG, CHOICE = 2, 3, 7
local TENSOR_CORE = 0
local TYPES = {
  handle = { 0, 'void *' },
  dataType = { 1, 'int' },
  boolean = { 2, 'bool' },
  integer = { 3, 'int64_t' },
  float = { 4, 'float' },
  pointer = { 6, 'void *' },
  convolutionMode = { 7, 'int' },
  heuristicsMode = { 8, 'int' },
  knob = { 9, 'int' },
  note = { 11, 'int' },
  pointwiseMode = { 14, 'int' },
  descriptor = { 15, 'void *' },
}

local function create(kind)
  local made = ffi.new('void *[1]')
  call('cudnnBackendCreateDescriptor', kind, made)
  return nvidia.abandoned(made[0])
end

local function set(descriptor, name, typeName, values)
  local number, element = unpack(TYPES[typeName])
  values = type(values) == 'table' and values or { values }
  local array = nvidia.array(element, values)
  return try('cudnnBackendSetAttribute', descriptor, name, number, #values, array)
end

local function get(descriptor, name, typeName, kind)
  local number, element = unpack(TYPES[typeName])
  local room = kind == ENGINE and 1 or (kind or typeName == 'note') and 40 or 1
  local array, count, values = ffi.new(element .. '[?]', room), ffi.new('int64_t[1]'), {}
  for index = 0, kind and room - 1 or -1 do
    array[index] = create(kind)
  end
  call('cudnnBackendGetAttribute', descriptor, name, number, room, count, array)
  for index = 1, tonumber(count[0]) do
    values[index] = kind and array[index - 1] or tonumber(array[index - 1])
  end
  return values
end

-- Each attribute is {name, type, values}. Returns the descriptor and the status of finalizing it.
local function attempt(kind, attributes)
  local made = create(kind)
  for _, attribute in ipairs(attributes) do
    assert(set(made, unpack(attribute)) == 0, sim.violations()[1])
  end
  return made, try('cudnnBackendFinalize', made)
end

local function make(kind, attributes)
  local made, status = attempt(kind, attributes)
  assert(status == 0, sim.violations()[1] or 'status ' .. status)
  return made
end

local function tensor(id, sizes, virtual)
  local plane = sizes[3] * sizes[4]
  return make(17, {
    { 900, 'integer', 16 },
    { 901, 'dataType', 0 },
    { 902, 'integer', sizes },
    { 903, 'integer', { sizes[2] * plane, plane, sizes[4], 1 } },
    { 906, 'integer', id },
    { 907, 'boolean', virtual or false },
  })
end

local X, W, Y = { 1, 1, 2, 3 }, { 1, 1, 2, 2 }, { 1, 1, 1, 2 }
local PASSES = { forward = { 10, 700 }, backwardData = { 12, 706 }, backwardFilter = { 11, 712 } }

local function convolution(pass, y, beta)
  local kind, first = unpack(PASSES[pass])
  local window = make(1, {
    { 100, 'dataType', 0 },
    { 101, 'convolutionMode', 1 },
    { 106, 'integer', 2 },
    { 102, 'integer', { 1, 1 } },
    { 103, 'integer', { 1, 1 } },
    { 104, 'integer', { 0, 0 } },
    { 105, 'integer', { 0, 0 } },
  })
  return attempt(kind, {
    { first, 'float', 1 },
    { first + 1, 'float', beta or 0 },
    { first + 2, 'descriptor', window },
    { first + 3, 'descriptor', tensor(2, W) },
    { first + 4, 'descriptor', tensor(1, X) },
    { first + 5, 'descriptor', y or tensor(3, Y) },
  })
end

local function pointwise(mode, x, y, b)
  return make(13, {
    { 750, 'descriptor', make(0, { { 0, 'pointwiseMode', mode }, { 1, 'dataType', 0 } }) },
    { 751, 'descriptor', x },
    { 753, 'descriptor', y },
    b and { 752, 'descriptor', b },
  })
end

describe('the simulated graph API', function()
  local handle, memory

  before_each(function()
    sim.reset()
    nvidia.useGpu(0)
    handle = nvidia.create('cudnnCreate')
    memory = {
      nvidia.upload({ 1, 2, 3, 4, 5, 6 }),
      nvidia.upload({ 1, 10, 100, 1000 }),
      nvidia.upload({ 1, 2 }),
    }
  end)

  after_each(function()
    assert.same({}, sim.violations())
  end)

  local function graphOf(operations)
    return make(15, { { 800, 'handle', handle }, { 801, 'descriptor', operations } })
  end

  local function plain(pass, beta)
    return graphOf({ (convolution(pass, nil, beta)) })
  end

  -- The convolution, the additions of the tensors with ids 4 and 5, and a ReLU.
  local function fused(firstSizes, secondSizes)
    local product, sum, total = tensor(7, Y, true), tensor(8, Y, true), tensor(9, Y, true)
    return graphOf({
      (convolution('forward', product)),
      pointwise(0, product, sum, tensor(4, firstSizes)),
      pointwise(0, sum, total, tensor(5, secondSizes)),
      pointwise(100, total, tensor(3, Y)),
    })
  end

  local function suggestions(graph)
    local heuristics = make(4, { { 200, 'heuristicsMode', 0 }, { 201, 'descriptor', graph } })
    return get(heuristics, 202, 'descriptor', CONFIG)
  end

  local function configure(graph, index, choices)
    local engine = make(ENGINE, { { 1300, 'descriptor', graph }, { 1301, 'integer', index } })
    local knobs = choices and choices[1] and { 302, 'descriptor', choices }
    return attempt(CONFIG, { { 300, 'descriptor', engine }, knobs })
  end

  local function plan(config)
    return attempt(5, { { 400, 'handle', handle }, { 401, 'descriptor', config } })
  end

  local function execute(config, missingBytes)
    local made, status = plan(config)
    if status ~= 0 then
      return status
    end
    local bytes = get(made, 402, 'integer')[1] - (missingBytes or 0)
    local pack = make(16, {
      { 1000, 'integer', { unpack({ 1, 2, 3, 4, 5 }, 1, #memory) } },
      { 1001, 'pointer', memory },
      { 1003, 'pointer', bytes > 0 and nvidia.allocate(bytes) or ffi.new('void *') },
    })
    return try('cudnnBackendExecute', handle, made, pack)
  end

  it('runs the forward pass, adding to the old result when asked', function()
    assert.equal(0, execute((configure(plain('forward', 1), 0))))
    assert.same({ 5422, 6534 }, nvidia.download(memory[3], 2))
  end)

  it('runs the data gradient', function()
    assert.equal(0, execute((configure(plain('backwardData'), 0))))
    assert.same({ 1, 12, 20, 100, 1200, 2000 }, nvidia.download(memory[1], 6))
  end)

  it('runs the filter gradient', function()
    assert.equal(0, execute((configure(plain('backwardFilter'), 3))))
    assert.same({ 5, 8, 14, 17 }, nvidia.download(memory[2], 4))
    assert.is_false(sim.last().deterministic)
  end)

  it('fuses a residual, a bias and a ReLU', function()
    memory[4], memory[5] = nvidia.upload({ 1, 2 }), nvidia.upload({ -6000 })
    assert.equal(0, execute((configure(fused(Y, { 1, 1, 1, 1 }), 2))))
    assert.same({ 0, 534 }, nvidia.download(memory[3], 2))
  end)

  it('has only compiling engines for a bias before the residual', function()
    for _, config in ipairs(suggestions(fused({ 1, 1, 1, 1 }, Y))) do
      assert.same({ 7 }, get(get(config, 300, 'descriptor', ENGINE)[1], 1301, 'integer'))
    end
    assert.is_true(#suggestions(fused(Y, { 1, 1, 1, 1 })) > 1)
  end)

  it('rounds float in exactly the engines that carry the tensor core note', function()
    memory[1] = nvidia.upload({ 1 + 2 ^ -12, 0, 0, 0, 0, 0 })
    local seen = {}
    for _, config in ipairs(suggestions(plain('forward'))) do
      local engine = get(config, 300, 'descriptor', ENGINE)[1]
      local rounds = get(engine, 1303, 'note')[1] == TENSOR_CORE
      if execute(config) == 0 then
        assert.equal(rounds and 1 or 1 + 2 ^ -12, nvidia.download(memory[3], 1)[1])
        seen[rounds] = true
      end
    end
    assert.same({ [true] = true, [false] = true }, seen)
  end)

  it('rebuilds a configuration from its index and knobs, within their ranges', function()
    local function tile(value)
      return { make(CHOICE, { { 600, 'knob', 2 }, { 601, 'integer', value } }) }
    end
    assert.equal(0, execute((configure(plain('forward'), 2, tile(1)))))
    assert.same({ 2, 1 }, { sim.last().engine, sim.last().knob })
    assert.equal(nvidia.NOT_SUPPORTED, select(2, configure(plain('forward'), 2, tile(9))))
  end)

  it('obeys a rule against an engine', function()
    sim.refuse({ engine = 0 })
    assert.equal(nvidia.NOT_SUPPORTED, select(2, plan((configure(plain('forward'), 0)))))
  end)

  it('refuses a short workspace, a misaligned pointer and a missing one', function()
    local config = configure(plain('forward'), 2)
    refused('workspace runs past the end', execute(config, 1))
    memory[1] = nvidia.allocate(32) + 4
    refused('x is less aligned', execute(config))
    memory[1], memory[3] = nvidia.allocate(32), nil
    refused('lacks y', execute(config))
  end)

  it('gives wrong numbers when a variant pack runs with a second plan', function()
    local config = configure(plain('forward'), 0)
    local pack = make(16, { { 1000, 'integer', { 1, 2, 3 } }, { 1001, 'pointer', memory } })
    call('cudnnBackendExecute', handle, plan(config), pack)
    assert.same({ 5421, 6532 }, nvidia.download(memory[3], 2))
    call('cudnnBackendExecute', handle, plan(config), pack)
    assert.same({ 0, 0 }, nvidia.download(memory[3], 2))
    assert.matches('another plan', sim.violations()[1])
  end)

  it('refuses an output of the wrong size', function()
    refused('wrong sizes', select(2, convolution('forward', tensor(3, { 1, 1, 2, 1 }))))
  end)

  it('refuses descriptors that are misused', function()
    refused('not of type', set(create(17), 906, 'float', 1))
    refused('is finalized', set(tensor(1, X), 906, 'integer', 1))
    refused('not finalized', set(create(10), 703, 'descriptor', create(17)))
    refused('never set', try('cudnnBackendFinalize', create(17)))
    refused('already finalized', try('cudnnBackendFinalize', suggestions(plain('forward'))[1]))
  end)

  if backend.canPlanForReal then
    it("runs the plans that NVIDIA's library makes for an H100", function()
      sim.planForReal()
      local graph = plain('forward')
      local highest = 0
      for _, config in ipairs(suggestions(graph)) do
        local engine = get(config, 300, 'descriptor', ENGINE)[1]
        local index = get(engine, 1301, 'integer')[1]
        memory[3] = nvidia.allocate(8)
        assert.equal(0, execute((configure(graph, index, get(config, 302, 'descriptor', CHOICE)))))
        assert.same({ 5421, 6532 }, nvidia.download(memory[3], 2))
        assert.equal(index, sim.last().engine)
        highest = math.max(highest, index)
      end
      assert.is_true(highest > 9, 'the simulated engines end at 9')
    end)
  else
    it("does not pass its own engines off as NVIDIA's", function()
      sim.planForReal()
      local status = try('cudnnBackendCreateDescriptor', ENGINE, ffi.new('void *[1]'))
      sim.planForReal(false)
      refused('real planning needs', status)
    end)
  end
end)
