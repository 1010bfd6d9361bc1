-- The element-wise functions. Each row of csrc/kernels/torch_rows.h is a form of one.
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local entries = require('cudnnx.entries')
local forms = require('cudnnx.cutorch.forms')

local WITH_FACTOR = '[result] tensor=self [number=1] tensor'

-- The rows that do not take their tensors and then their scalars.
local SIGNATURES = {
  torch_add_tensor = WITH_FACTOR,
  torch_csub_tensor = WITH_FACTOR,
  torch_addcmul = WITH_FACTOR .. ' tensor',
  torch_addcdiv = WITH_FACTOR .. ' tensor',
  torch_addcdiv_integer = WITH_FACTOR .. ' tensor',
  torch_pow_of_number = '[result] number tensor',
}

-- An integer has no infinity to give. For a tensor of divisors, this waits for the GPU.
local function checkDivisor(who, result, ...)
  local divisor = select(-1, ...)
  if type(divisor) == 'number' then
    if math.modf(divisor) % 2 ^ (8 * result:elementSize()) == 0 or divisor ~= divisor then
      arguments.fail(who, 'division by zero: the divisor is %s', divisor)
    end
  elseif divisor:dim() > 0 and not divisor:all() then
    arguments.fail(who, 'division by zero: the divisor (%s) has a 0', arguments.describe(divisor))
  end
end

local function addForms(list, name, row)
  local others = (' tensor'):rep(row.inputs - 1)
  local scalars = (' number'):rep(row.scalars)
  if row.letters:find('^m') then
    local first = others == '' and ' tensor:any' or ' tensor:any tensor:any'
    list[#list + 1] = { '[result:byte] tensor' .. others .. scalars, row = name }
    list[#list + 1] = { 'result tensor' .. others .. scalars, row = name }
    -- A mask that comes first chooses the class, whatever it is to be made from.
    list[#list + 1] = { 'result' .. first .. scalars, row = name, types = 'byte' }
  elseif name:find('rshift_integer') then
    for _, class in ipairs(classes.all) do
      local bits = scalars:gsub('number$', '=' .. 8 * class.elementSize)
      list[#list + 1] = { '[result] tensor=self' .. others .. bits, row = name, types = class.type }
    end
  else
    local divides = not row.types.float
      and (name:find('div') or name:find('fmod') or name:find('remainder'))
    local signature = SIGNATURES[name] or ('[result] tensor=self' .. others .. scalars)
    list[#list + 1] = { signature, divides and checkDivisor or nil, row = name }
  end
end

local ordered, byFunction = {}, {}
for name, row in entries(forms.rows) do
  ordered[row.number + 1] = name
end
for _, name in ipairs(ordered) do
  local who = name:match('^torch_(%w+)')
  if who then
    byFunction[who] = byFunction[who] or {}
    addForms(byFunction[who], name, forms.rows[name])
  end
end
byFunction.mod, byFunction.cmod = byFunction.fmod, byFunction.cfmod
for who, list in entries(byFunction) do
  forms.define(who, list)
end
