-- Real cuDNN 9 plans, for an H100 that is only described, every graph that compiled models fuse.
local backend = require 'support.backend'

if not backend.canPlanForReal then
  return
end

local core = require 'cudnnx.core'
local cudnn = require 'cudnnx'
local records = require 'support.records'
local resnet50 = dofile(backend.root .. '/bench/resnet50.lua')
local sim = require 'support.sim'

-- The convolutions of one forward that got no engine, or none that fuses, and how many ran.
local function unfused(fast, x)
  local convolve, complaints, count = core.convolve, {}, 0
  core.convolve = function(who, pass, input, w, y, geometry, bias, ...)
    convolve(who, pass, input, w, y, geometry, bias, ...)
    local last = sim.last()
    -- The engine leaves grouped convolutions unfused, since that is quicker.
    local fusable = bias and pass == 'forward' and geometry.groups == 1
    local good = last.engine and (last.fused or not fusable)
    complaints[#complaints + 1], count = not good and who or nil, count + 1
  end
  local ran, problem = pcall(fast.forward, fast, x)
  core.convolve = convolve
  assert(ran, problem)
  return complaints, count
end

describe("cuDNN's own planning for an H100", function()
  sim.planForReal()
  sim.skipKernels()
  local model = resnet50.model(224)

  for _, precision in ipairs({ 'float', 'TF32', 'half' }) do
    local function compile(network)
      cudnn.allowTF32 = precision == 'TF32'
      return cudnn.compile(network, { type = precision == 'half' and 'half' or 'float' })
    end

    it('fuses all of ResNet-50 in ' .. precision, function()
      local fast = compile(model)
      for _, batch in ipairs({ 1, 64 }) do
        local images = cudnn.zeros({ batch, 3, 224, 224 }, { type = fast:summary().type })
        assert.same({ {}, 53 }, { unfused(fast, images) }) -- the classifier is cuBLAS's
      end
    end)

    it('fuses all of the golden networks in ' .. precision, function()
      for _, case in ipairs(records.golden()) do
        local complaints, count = unfused(compile(case.model), cudnn.tensor(case.x))
        assert.same({}, complaints, case.name)
        assert.is_true(count > 0)
      end
    end)
  end
end)
