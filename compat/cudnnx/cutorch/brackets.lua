-- x[key], x[key] = value, and the operators.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local forms = require('cudnnx.cutorch.forms')
local native = require('cudnnx.core').cuda.tensor

local torch = classes.torch
local getItem, setItem = native.__index__, native.__newindex__
local subtractFrom = forms.overload('-', { { '[result] tensor number', row = 'subtract_from' } })

local function isMask(key, class)
  local name = type(key) == 'userdata' and torch.typename(key)
  return name == 'torch.CudaByteTensor' or name == 'torch.ByteTensor' or name == class.name
end

local function addBrackets(class)
  local methods = class.methods

  local function get(self, key)
    return isMask(key, class) and self:maskedSelect(key) or getItem(self, key)
  end

  local function set(self, key, value)
    if not isMask(key, class) then
      setItem(self, key, value)
    elseif type(value) == 'number' then
      self:maskedFill(key, value)
    else
      self:maskedCopy(key, arguments.tensor('x[mask] = value', 'the value', value, class))
    end
  end

  -- Torch's own __index makes two calls into C to find each method.
  function methods.__index(self, key)
    if type(key) == 'string' then
      local method = methods[key]
      if method ~= nil or not tonumber(key) then
        return method
      end
    end
    return get(self, key)
  end
  methods.__newindex = set

  -- Torch's convention, for packages that call these.
  function methods.__index__(self, key)
    if type(key) == 'string' and not tonumber(key) then
      return false
    end
    return get(self, key), true
  end
  function methods.__newindex__(self, key, value)
    set(self, key, value)
    return true
  end
end

local function addOperators(class)
  local methods = class.methods

  ---@return string kinds 't' for each tensor of the class, and 'n' for each number
  local function kindsOf(who, expected, a, b)
    local function kind(value)
      return classes.of(value) == class and 't' or tonumber(value) and 'n' or '?'
    end
    local kinds = kind(a) .. kind(b)
    if kinds:find('?', 1, true) then
      arguments.wrongForm(who, expected:format(class.name), a, b)
    end
    return kinds
  end

  local EITHER = 'a number or a %s on each side'

  function methods.__add__(a, b)
    if kindsOf('+', EITHER, a, b) == 'nt' then
      a, b = b, a
    end
    return class.new():add(a, b)
  end

  function methods.__sub__(a, b)
    if kindsOf('-', EITHER, a, b) == 'nt' then
      return subtractFrom[class.type](b, a)
    end
    return class.new():csub(a, b)
  end

  function methods.__unm__(a)
    return class.new():mul(a, -1)
  end

  function methods.__mul__(a, b)
    local kinds = kindsOf('*', EITHER, a, b)
    if kinds ~= 'tt' then
      return class.new():mul(kinds == 'tn' and a or b, kinds == 'tn' and b or a)
    elseif a:dim() == 1 and b:dim() == 1 then
      return a:dot(b)
    elseif a:dim() ~= 2 or b:dim() < 1 or b:dim() > 2 then
      arguments.wrongForm('*', 'two vectors, a matrix and a vector, or two matrices', a, b)
    end
    return torch[b:dim() == 1 and 'mv' or 'mm'](a, b)
  end

  local function byNumber(symbol, method)
    return function(a, b)
      if classes.of(a) ~= class or not tonumber(b) then
        arguments.wrongForm(symbol, ('a %s and a number'):format(class.name), a, b)
      end
      return methods[method](class.new(), a, b)
    end
  end
  methods.__div__, methods.__mod__ = byNumber('/', 'div'), byNumber('%', 'remainder')
end

---@param class cudnnx.CudaClass
return function(class)
  addBrackets(class)
  addOperators(class)
end
