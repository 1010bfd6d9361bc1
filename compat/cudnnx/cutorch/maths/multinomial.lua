-- Samples of classes, in proportion to their weights. The weights are checked, which waits.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local forms = require('cudnnx.cutorch.forms')
local generator = require('cudnnx.cutorch.generator')

local draw, torch = generator.draw, classes.torch
local newDoubles, newLongs = classes.byType.double.new, classes.byType.long.new

local function isFinite(number)
  return math.abs(number) < math.huge
end

local function inRows(weights)
  local count = weights:size(weights:dim())
  return newDoubles(weights:nElement() / count, count):copy(weights)
end

local function refuse(who, weights, needed)
  local least, most = weights:min(), weights:max()
  if least < 0 or not isFinite(most) then
    local bad = least < 0 and least or most
    arguments.fail(who, 'a weight must be finite and not negative, got %s', bad)
  end
  local fewest, row = inRows(weights):sign():sum(2):min(1)
  if fewest:sum() >= needed then
    arguments.fail(who, 'the weights are too large to add up: one is %s', most)
  end
  local text = 'row %d has %d weights above zero, but needs %d'
  arguments.fail(who, text, row:sum(), fewest:sum(), needed)
end

local function withReplacement(who, weights, count)
  local sums = inRows(weights)
  sums:cumsum(sums, 2)
  local totals = sums:select(2, sums:size(2))
  if weights:min() < 0 or not isFinite(torch.log(totals):sum()) then
    refuse(who, weights, 1)
  end
  return draw(who, 'multinomial', newLongs(sums:size(1), count), 0, 0, sums)
end

-- Classes race with exponential times whose rates are their weights, and arrive in the order of
-- successive samples (Efraimidis and Spirakis). A bad weight wins, and a zero never arrives.
local function withoutReplacement(who, weights, count)
  local keys = inRows(weights):log()
  local times = draw(who, 'exponential', newDoubles(keys:size()), 1)
  keys:csub(times:log())
  local best, samples
  if count == 1 then
    best, samples = keys:max(2)
  else
    best, samples = keys:topk(count, 2, true, true)
  end
  keys:set()
  times:set()
  if not isFinite(best:sum()) then
    refuse(who, weights, count)
  end
  return samples
end

local function multinomial(who, result, weights, count, replaces)
  local rank = weights:dim()
  if rank ~= 1 and rank ~= 2 then
    arguments.wrongForm(who, 'a vector or a matrix of weights', weights)
  end
  local most = not replaces and weights:size(rank) or nil
  count = arguments.integer(who, 'the number of samples', count, 1, most)
  local sample = replaces and count > 1 and withReplacement or withoutReplacement
  local samples = sample(who, weights, count)
  result:resizeAs(rank == 1 and samples[1] or samples):copy(samples)
end

-- Vose's alias tables, built on the host. Class i keeps a draw with probability shares[i], and
-- otherwise passes it to the class aliases[i], which counts from 0 as in Torch.
local function aliasSetup(who, weights, aliases, shares)
  local count = weights:nElement()
  if count == 0 then
    arguments.wrongForm(who, 'some weights', weights)
  end
  local flat = newDoubles(count):copy(weights)
  local total = flat:sum()
  if flat:min() < 0 or total == 0 or not isFinite(total) then
    refuse(who, flat, 1)
  end
  local left, targets, small, large = flat:div(total):mul(count):totable(), {}, {}, {}
  for i = 1, count do
    targets[i] = i - 1
    table.insert(left[i] < 1 and small or large, i)
  end
  while #small > 0 and #large > 0 do
    local poor, rich = table.remove(small), table.remove(large)
    targets[poor], left[rich] = rich - 1, left[rich] + left[poor] - 1
    table.insert(left[rich] < 1 and small or large, rich)
  end
  aliases:resize(count):copy(newLongs(targets))
  shares:resize(count):copy(newDoubles(left):clamp(0, 1))
end

local function aliasDraw(who, result, aliases, shares)
  local count = result:nElement()
  if aliases:dim() ~= 1 or not (shares:dim() == 1 and shares:size(1) == aliases:size(1)) then
    arguments.wrongForm(who, "multinomialAliasSetup's two vectors", aliases, shares)
  elseif count > 0 then
    local picks = draw(who, 'random', newLongs(count), 1, aliases:size(1))
    local kept = shares:index(1, picks):type(classes.wide(shares).name)
    local passed = draw(who, 'uniform', kept.new(count), 0, 1):ge(kept)
    local moves = aliases:index(1, picks):add(1):csub(picks):cmul(newLongs(count):copy(passed))
    result:copy(picks:add(moves))
  end
end

-- These go by the weights' class, and a result that comes first would choose another.
forms.define('multinomial', {
  { '[result:long] tensor number [boolean=false]', multinomial, types = 'reals' },
  { 'result tensor:float number [boolean=false]', multinomial, types = 'long' },
  { 'result tensor:double number [boolean=false]', multinomial, types = 'long' },
  { 'result tensor:half number [boolean=false]', multinomial, types = 'long' },
})
forms.define('multinomialAliasSetup_', {
  { 'tensor [result:long] [result]', aliasSetup, types = 'reals' },
})
forms.define('multinomialAlias_', { { 'result:long tensor:long tensor:any', aliasDraw } })
