-- Tensors of independent random numbers.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local forms = require('cudnnx.cutorch.forms')
local generator = require('cudnnx.cutorch.generator')

local draw = generator.draw

-- Each type holds every whole number up to here.
local EXACT = { byte = 255, char = 127, short = 2 ^ 15 - 1, int = 2 ^ 31 - 1, long = 2 ^ 53 }
EXACT.half, EXACT.float, EXACT.double = 2 ^ 11, 2 ^ 24, 2 ^ 53

local LARGEST = { half = 65504, float = 2 ^ 128 - 2 ^ 104, double = math.huge }

local function expect(who, holds, rule, value)
  if not holds then
    arguments.fail(who, '%s, got %s', rule, value)
  end
end

local function plain(who, x, first, second)
  draw(who, who, x, first, second)
end

local function uniform(who, x, least, most)
  local largest = LARGEST[classes.of(x).type]
  local bound = math.abs(least) > largest and least or most
  if math.abs(bound) > largest then
    arguments.fail(who, 'a bound must be within %s of zero, got %s', largest, bound)
  end
  draw(who, who, x, least, most)
end

local function spread(who, x, mean, deviation)
  expect(who, deviation >= 0, 'the standard deviation must not be negative', deviation)
  draw(who, who, x, mean, deviation)
end

local function exponential(who, x, rate)
  expect(who, rate > 0, 'the rate must be positive', rate)
  draw(who, who, x, rate)
end

local function sized(distribution)
  return function(who, x, sizes)
    draw(who, distribution, x:resize(sizes), 0, 1)
  end
end

local function defineReal(name, signature, run)
  forms.define(name, { { signature, run, types = 'reals' } })
end

defineReal('uniform', 'result [number=0] [number=1]', uniform)
defineReal('cauchy', 'result [number=0] [number=1]', plain)
defineReal('normal', 'result [number=0] [number=1]', spread)
defineReal('logNormal', 'result [number=1] [number=2]', spread)
defineReal('exponential', 'result [number=1]', exponential)
defineReal('rand', '[result] sizes', sized('uniform'))
defineReal('randn', '[result] sizes', sized('normal'))

local function geometric(who, x, p)
  expect(who, p > 0 and p < 1, 'p must lie between 0 and 1', p)
  draw(who, who, x, p)
end

forms.define('geometric', { { 'result number', geometric } })

local function expectProbability(who, p)
  expect(who, p >= 0 and p <= 1, 'a probability must be from 0 to 1', p)
end

local function bernoulli(who, x, p)
  expectProbability(who, p)
  draw(who, who, x, p)
end

local function bernoulliEach(who, x, p)
  if x:nElement() ~= p:nElement() then
    arguments.wrongForm(who, 'a probability for each element', x, p)
  elseif x:nElement() > 0 then
    p = p:type(classes.wide(p).name)
    expectProbability(who, p:min())
    expectProbability(who, p:max())
    local shares = draw(who, 'uniform', p.new(p:size()), 0, 1)
    x:copy(shares:lt(shares, p))
    shares:set()
  end
end

forms.define('bernoulli', {
  { 'result [number=0.5]', bernoulli },
  { 'result tensor:float', bernoulliEach },
  { 'result tensor:double', bernoulliEach },
  { 'result tensor:half', bernoulliEach },
})

local function between(who, x, least, most)
  least, most = math.modf(least), (math.modf(most))
  expect(who, most >= least, 'the upper bound must not be below the lower one', most)
  draw(who, who, x, least, most)
end

local function anyWhole(who, x)
  draw(who, who, x, 0, math.min(EXACT[classes.of(x).type], 2 ^ 32 - 1))
end

forms.define('random', {
  { 'result', anyWhole },
  { 'result =1 number', between },
  { 'result number number', between },
})

-- The order that sorts random keys. With 52 bits each, ties are too rare to matter.
local function randperm(who, x, count)
  count = arguments.integer(who, 'the count', count, 1, math.min(EXACT[classes.of(x).type], 2 ^ 40))
  local keys = draw(who, 'uniform', classes.byType.double.new(count), 0, 1)
  x:resize(count):copy((select(2, keys:sort())))
end

forms.define('randperm', { { '[result] number', randperm } })
