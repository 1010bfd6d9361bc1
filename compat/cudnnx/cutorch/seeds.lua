-- The cutorch table: seeds, and the generators' states.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local generator = require('cudnnx.cutorch.generator')
local rngState = require('cudnnx.cutorch.rng_state')

local torch = classes.torch

local function readSeed(who, value)
  local seed = math.modf(arguments.number(who, 'the seed', value))
  local fits = math.abs(seed) < 2 ^ 63 -- false for NaN
  if not fits then
    arguments.fail(who, 'the seed must be within 2^63 of zero, got %s', arguments.describe(value))
  end
  return seed
end

local function readState(state)
  local class = classes.of(state)
  if class and class.type == 'byte' or torch.type(state) == 'torch.ByteTensor' then
    return rngState.read(state:byte():contiguous())
  end
end

return function(cutorch)
  function cutorch.manualSeed(seed)
    generator.set(cutorch.getDevice(), readSeed('manualSeed', seed))
  end

  function cutorch.manualSeedAll(seed)
    seed = readSeed('manualSeedAll', seed)
    for device = 1, cutorch.getDeviceCount() do
      generator.set(device, seed)
    end
  end

  function cutorch.initialSeed()
    return generator.current().seed
  end

  function cutorch.seed()
    cutorch.manualSeed(generator.randomSeed())
    return cutorch.initialSeed()
  end

  function cutorch.seedAll()
    cutorch.manualSeedAll(generator.randomSeed())
    return cutorch.initialSeed()
  end

  -- A state is a host tensor, so these two need Torch.
  function cutorch.getRNGState()
    local current = generator.current()
    generator.visits = generator.visits + 1
    return rngState.write(torch.ByteTensor(rngState.BYTES), current.seed, current.calls)
  end

  function cutorch.setRNGState(state)
    local seed, calls = readState(state)
    if not (seed and math.abs(seed) < 2 ^ 63 and calls >= 0 and calls < 2 ^ 53) then
      arguments.wrongForm('setRNGState', 'the ByteTensor that getRNGState gave', state)
    end
    generator.set(cutorch.getDevice(), seed, calls)
  end
end
