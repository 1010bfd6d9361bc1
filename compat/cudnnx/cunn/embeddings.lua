-- THNN's lookup tables. They sum through indexAdd, whose results repeat.
-- Each temporary is emptied after its use, so that its memory need not wait for the collector.
local byType = require('cudnnx.cutorch.classes').byType
local core = require('cudnnx.core')
local fail = require('cudnnx.cutorch.arguments').fail
local thnn = require('cudnnx.cunn.thnn')

local tensor, flag = thnn.tensor, thnn.flag
local ROWS = core.rows()

local THNN = {}

local function vector(x)
  return x:dim() == 1 and x or x:contiguous():view(-1)
end

local function wideLike(x)
  return (x:elementSize() == 8 and byType.double or byType.float).new()
end

local function asRows(who, gradOutput, count, weight)
  local given, width = gradOutput:nElement(), weight:size(2)
  if given ~= count * width then
    fail(who, 'expected %d rows of %d in gradOutput, got %d elements', count, width, given)
  end
  local fits = gradOutput:dim() == 2 and gradOutput:size(1) == count
  return fits and gradOutput or gradOutput:contiguous():view(count, width)
end

-- to = scale * rows, each divided by its element of `divisors`. A divisor of 0 gives zeros.
local function divideRows(who, to, rows, divisors, scale)
  local wide = wideLike(rows):resize(divisors:nElement()):copy(divisors)
  local each = thnn.along(wide, 1, rows)
  core.map(who, ROWS.embedding_gradient.number, to, rows, each, scale)
  wide:set()
  each:set()
  return to
end

local function accumulate(who, indices, rows, gradWeight, byFrequency, padding, scale)
  if scale == 1 and padding == 0 and not byFrequency then
    return core.indexAdd(who, gradWeight, 1, indices, rows)
  end
  local uses = indices.new()
  core.map(who, ROWS.torch_ne.number, uses, indices, padding)
  if byFrequency then
    local counts = indices.new(gradWeight:size(1)):zero()
    core.indexAdd(who, counts, 1, indices, uses)
    core.index(who, uses, counts, 1, indices)
    counts:set()
  end
  local scaled = divideRows(who, rows.new(), rows, uses, scale)
  core.indexAdd(who, gradWeight, 1, indices, scaled)
  scaled:set()
  uses:set()
end

function THNN.LookupTable_accGradParameters(
  input,
  gradOutput,
  gradWeight,
  _,
  _,
  _,
  byFrequency,
  ...
)
  local who = 'nn.LookupTable'
  local indices, dw = vector(tensor(who, input)), tensor(who, gradWeight)
  local rows = asRows(who, tensor(who, gradOutput), indices:nElement(), dw)
  accumulate(who, indices, rows, dw, flag(byFrequency), ...)
end

function THNN.LookupTable_renorm(input, weight, maxNorm, normType)
  local who = 'nn.LookupTable'
  if normType <= 0 then
    fail(who, 'normType must be positive, got %g', normType)
  end
  local indices, w = tensor(who, input), tensor(who, weight)
  local rows = w.new()
  core.index(who, rows, w, 1, indices)
  core.indexCopy(who, w, 1, indices, rows:renorm(normType, 1, maxNorm))
  rows:set()
end

local BAG, MEAN = 'LookupTableBag', 1

-- Each offset is where a bag starts in the input.
function THNN.LookupTableBag_updateOutput(input, offsets, weight, output, bagOf, mode, bagSizes)
  local indices, starts, w, y =
    tensor(BAG, input), tensor(BAG, offsets), tensor(BAG, weight), tensor(BAG, output)
  local count, bags = indices:nElement(), starts:nElement()
  local begun, owners = starts.new(count + 1):zero(), tensor(BAG, bagOf)
  begun:indexAdd(1, starts, starts.new(bags):fill(1))
  owners:cumsum(begun:narrow(1, 1, count), 1)
  local rows = w:index(1, indices)
  y:resize(bags, w:size(2)):zero():indexAdd(1, owners, rows)
  rows:set()
  if mode == MEAN then
    local sizes = tensor(BAG, bagSizes):resize(bags):zero()
    sizes:indexAdd(1, owners, starts.new(count):fill(1))
    divideRows(BAG, y, y, sizes, 1)
  end
end

function THNN.LookupTableBag_accGradParameters(input, gradOutput, gradWeight, bagOf, ...)
  local byFrequency, mode, bagSizes, scale = select(4, ...)
  local owners = tensor(BAG, bagOf)
  local rows = tensor(BAG, gradOutput):index(1, owners)
  if mode == MEAN then
    divideRows(BAG, rows, rows, tensor(BAG, bagSizes):index(1, owners), 1)
  end
  accumulate(
    BAG,
    vector(tensor(BAG, input)),
    rows,
    tensor(BAG, gradWeight),
    flag(byFrequency),
    0,
    scale
  )
  rows:set()
end

return THNN
