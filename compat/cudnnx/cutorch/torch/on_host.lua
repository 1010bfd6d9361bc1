-- Maths that is left to Torch: what has no kernel, and what takes only numbers.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local unpack = require('cudnnx.unpack')

local torch = classes.torch

local WITHOUT_KERNELS = [[gesv gels trtrs symeig eig svd inverse potrf potrs potri pstrf qr geqrf
  orgqr ormqr histc bhistc conv2 conv3 xcorr2 xcorr3 match]]

-- With no tensor among the arguments, Torch asks the default type for these.
local OF_NUMBERS = [[random uniform normal bernoulli geometric cauchy logNormal exponential abs ceil
  floor round trunc frac sqrt rsqrt exp log log1p lgamma sigmoid sin cos tan asin acos atan sinh
  cosh tanh pow atan2 lerp]]

local told = {}

local function tell(name)
  if not told[name] then
    told[name] = true
    io.stderr:write(('cudnnx: %s has no GPU kernel, so it runs on the CPU, slowly\n'):format(name))
  end
end

-- Torch has no arithmetic in half.
local function hostName(class)
  return class.type == 'half' and 'torch.FloatTensor' or class.hostName
end

local function toGpu(result, class)
  local name = torch.type(result)
  return result:type(name == hostName(class) and class.name or (name:gsub('%.', '.Cuda')))
end

-- Torch crashes on an empty input to some functions, and on a histogram with no bins.
local function checkInputs(name, ...)
  local last = 0
  for i = 1, select('#', ...) do
    last = classes.of((select(i, ...))) and i or last
  end
  for i = math.max(name == 'match' and last - 1 or last, 1), last do
    local input = select(i, ...)
    if classes.of(input) and input:dim() == 0 then
      arguments.wrongForm(name, 'inputs that are not empty', ...)
    end
  end
  local bins = name:find('histc') and select(last + 1, ...)
  if bins then
    arguments.integer(name, 'the number of bins', bins, 1)
  end
end

-- Each tensor gets a twin on the host. Those that Torch returns are the ones that it wrote.
local function throughHost(name, class, run)
  return function(...)
    checkInputs(name, ...)
    local given, twins, originals = { ... }, {}, {}
    for i = 1, select('#', ...) do
      local tensor, own = given[i], classes.of(given[i])
      if own then
        twins[tensor] = twins[tensor] or tensor:type(hostName(own))
        given[i], originals[twins[tensor]] = twins[tensor], tensor
      end
    end
    local results = { pcall(run, unpack(given, 1, select('#', ...))) } ---@type any[]
    if not table.remove(results, 1) then
      arguments.fail(name, 'on the CPU, with copies of the CUDA tensors: %s', results[1])
    end
    tell(name)
    for i, result in ipairs(results) do
      local original = originals[result]
      results[i] = original and original:resize(result:size()):copy(result) or toGpu(result, class)
    end
    return unpack(results)
  end
end

local function orOfNumbers(ofTensors, ofNumbers)
  return function(...)
    local first, second = ...
    if classes.of(first) or classes.of(second) then
      return ofTensors(...)
    end
    return ofNumbers(...)
  end
end

local function extend(class)
  local host = torch.getmetatable(hostName(class))
  for name in WITHOUT_KERNELS:gmatch('%S+') do
    local function refuse()
      arguments.fail(name, 'it is not defined for a %s', class.name)
    end
    local run, method = host.torch[name], rawget(host, name)
    class.functions[name] = run and throughHost(name, class, run) or refuse
    class.methods[name] = method and throughHost(name, class, method) or class.functions[name]
  end
  for name in OF_NUMBERS:gmatch('%S+') do
    local own = class.functions[name]
    class.functions[name] = own and orOfNumbers(own, torch.DoubleTensor.torch[name])
  end
end

return function()
  for _, class in ipairs(classes.all) do
    extend(class)
  end
  local hostAlias = torch.multinomialAlias -- which takes only host tensors
  function torch.multinomialAlias(result, state)
    if classes.of(result) then
      return result:multinomialAlias_(state[1], state[2])
    end
    return hostAlias(result, state)
  end
end
