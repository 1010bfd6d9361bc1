-- Chooses the change that would gain most. Each rule picks the rows that it would speed up, and
-- `saves` is the part of their time that it usually saves: a rule of thumb, not a measurement.
local core = require('cudnnx.core')
local cudnn = require('cudnnx')
local environment = require('cudnnx.environment')
local whichCutorch = require('cudnnx.which_cutorch')

-- A change that saves less of the whole is not worth making.
local MIN_GAIN = 0.02

---@class cudnnx.Advice
---@field kind string the rule's name, or 'none'
---@field change string what to do
---@field reason string
---@field share number of the time, in the modules that it concerns

local function isConvolution(row)
  return row.name:find('Convolution') ~= nil
end

local function isOnHost(row)
  return not row.compiled and (row.place == 'cpu') == not row.roundTrip
end

-- `picks` takes a row and the situation. In the texts, $share is the picked rows' share of the
-- time, and $names their classes.
local RULES = {
  {
    kind = 'gpu',
    saves = 0.9,
    picks = function(row, case)
      return case.hasGpu and isOnHost(row)
    end,
    change = function(case)
      local model = case.double and 'model:float()' or 'model'
      if case.hasCutorch then
        return ("require 'cunn', then %s:cuda() and input:cuda()"):format(model)
      elseif case.backward then
        return ('install the rock cudnnx-cutorch, then %s:cuda()'):format(model)
      end
      return ('for inference, cudnn.compile(%s)'):format(model)
    end,
    reason = '$share of the time is in modules whose tensors are on the host, so they either '
      .. 'leave the GPU idle or copy everything to it and back.',
  },
  {
    kind = 'hostSteps',
    saves = 0.9,
    picks = function(row)
      return row.hostStep and row.roundTrip
    end,
    change = function(case)
      local canLoad = case.hasCutorch and not package.loaded.cunn
      return (canLoad and "require 'cunn' before compiling, or " or '')
        .. 'write a lowering for $names'
    end,
    reason = '$share of the time is in steps that run on the host, with a transfer on each side. '
      .. 'docs/compile.md shows how to add a module.',
  },
  {
    kind = 'fallback',
    saves = 0.9,
    picks = function(row)
      return row.place == 'cpu' and row.roundTrip and not row.hostStep
    end,
    change = 'keep the work of $names on the GPU',
    reason = '$share of the time is in modules that copy their tensors to the host and back. '
      .. 'Either they have no GPU code, or NVRTC is missing, which `cudnnx doctor` would show.',
  },
  {
    kind = 'float',
    saves = 0.5,
    picks = function(row)
      return row.type == 'double'
    end,
    change = function(case)
      return case.compiled and "cudnn.compile(model, { type = 'float' })"
        or case.onGpu and 'model:cuda() and input:cuda(), which are float'
        or 'model:float() and input:float()'
    end,
    reason = '$share of the time is in double, which moves twice the bytes of float and computes '
      .. 'at half its speed or less.',
  },
  {
    kind = 'input',
    saves = 0.6,
    picks = function(row)
      return row.inputType and row.inputType ~= 'byte' and row.bytes > 0
    end,
    change = 'give the input as a ByteTensor, in pinned memory, or on the GPU',
    reason = '$share of the time goes to sending the input to the GPU.',
  },
  {
    kind = 'convert',
    saves = 0.35,
    picks = function(row)
      local replaceable = row.place == 'cpu' and not row.roundTrip or environment.cutorch
      return replaceable and not row.compiled and isConvolution(row) and row.name:find('^nn%.')
    end,
    change = 'cudnn.convert(model, cudnn)',
    reason = "$share of the time is in nn's own convolutions, and cudnn's are usually quicker.",
  },
  {
    kind = 'compile',
    saves = 0.4,
    picks = function(row, case)
      return not (case.backward or row.compiled)
    end,
    change = 'for inference, cudnn.compile(model)',
    reason = '$share of the time is in modules that run one by one. Compiling folds batch '
      .. 'normalisation, fuses layers and reuses memory.',
  },
  {
    kind = 'half',
    saves = 0.4,
    picks = function(row)
      return row.compiled and row.place == 'gpu' and row.type == 'float' and row.bytes == 0
    end,
    change = "cudnn.compile(model, { type = 'half' }), if three digits are enough",
    reason = '$share of the time is in float. Half moves half the bytes, and uses tensor cores.',
  },
  {
    kind = 'tf32',
    saves = 0.3,
    picks = function(row)
      local available = cudnn.version >= 8000 and not cudnn.allowTF32
      return available and row.place == 'gpu' and row.type == 'float' and isConvolution(row)
    end,
    change = 'cudnn.allowTF32 = true, on Ampere or later',
    reason = '$share of the time is in float convolutions. TF32 rounds their inputs to three '
      .. 'digits, and uses tensor cores.',
  },
  {
    kind = 'benchmark',
    saves = 0.15,
    picks = function(row)
      return not cudnn.benchmark and row.place == 'gpu' and isConvolution(row)
    end,
    change = 'cudnn.benchmark = true',
    reason = '$share of the time is in convolutions whose plans were not tuned.',
  },
}

local function situationOf(profile)
  local case = { backward = profile.backward ~= nil, compiled = profile.modules[1].compiled }
  case.hasGpu = pcall(core.gpu, 'profile')
  case.hasCutorch = environment.torch
    and (environment.cutorch or package.loaded.cutorch or whichCutorch.isOurs())
  for _, row in ipairs(profile.modules) do
    case.double = case.double or row.type == 'double'
    case.onGpu = case.onGpu or row.place == 'gpu' and not row.roundTrip
  end
  return case
end

-- The picked rows' share of the time, and up to three of their classes.
local function weigh(rule, leaves, case)
  local picked, total, names = 0, 0, {}
  for _, row in ipairs(leaves) do
    total = total + row.own
    if rule.picks(row, case) then
      picked = picked + row.own
      if #names < 3 and not names[row.name] then
        names[#names + 1], names[row.name] = row.name, true
      end
    end
  end
  return total > 0 and picked / total or 0, table.concat(names, ', ')
end

local function wording(rule, case, share, names)
  local words = { share = ('%.0f%%'):format(share * 100), names = names }
  local change = type(rule.change) == 'function' and rule.change(case) or rule.change
  return {
    kind = rule.kind,
    change = change:gsub('%$(%a+)', words),
    reason = rule.reason:gsub('%$(%a+)', words),
    share = share,
  }
end

-- A name in brackets is that of a copy at one end of a compiled model.
local function slowestModule(leaves)
  for _, row in ipairs(leaves) do
    if not row.name:find('^%(') then
      return row
    end
  end
  return leaves[1]
end

---@param profile cudnnx.Profile
---@return cudnnx.Advice
return function(profile)
  local case, leaves = situationOf(profile), {}
  for _, row in ipairs(profile.modules) do
    leaves[#leaves + 1] = row.place and not row.container and row or nil
  end
  table.sort(leaves, function(a, b)
    return a.own > b.own
  end)
  local best, bestGain = nil, MIN_GAIN
  for _, rule in ipairs(RULES) do
    local share, names = weigh(rule, leaves, case)
    if share * rule.saves > bestGain then
      best, bestGain = wording(rule, case, share, names), share * rule.saves
    end
  end
  local slowest = slowestModule(leaves)
  local name = slowest.name .. (slowest.path ~= '' and ' (' .. slowest.path .. ')' or '')
  local reason = 'No setting would gain much, and the slowest module takes $share of the time.'
  local rest = { kind = 'none', change = 'make $names smaller, or its input', reason = reason }
  return best or wording(rest, case, slowest.share, name)
end
