-- Products. support/differential.lua describes the cases.
local cases = {}

-- The sizes of the result and the factors, by letter.
local SHAPES = {
  { 'addmv', 'm', 'mk', 'k', plain = 'mv' },
  { 'addmm', 'mn', 'mk', 'kn', plain = 'mm' },
  { 'addr', 'mn', 'm', 'n', plain = 'ger' },
  { 'baddbmm', 'bmn', 'bmk', 'bkn', plain = 'bmm' },
  { 'addbmm', 'mn', 'bmk', 'bkn' },
}

local function operands(d, shape)
  local lengths, made = d:sizes(4), {}
  for index = 2, 4 do
    local sizes = {}
    for letter in shape[index]:gmatch('.') do
      sizes[#sizes + 1] = lengths[('bmnk'):find(letter)]
    end
    made[index - 1] = d:tensor(sizes, 'finite')
  end
  return unpack(made)
end

local function add(d, name, term, a, b)
  local f, beta, alpha = d.torch[name], d:number('finite'), d:number('finite')
  local result = d:tensor(term:size():totable(), 'finite')
  local form = d:pick({
    { f, term },
    { f, term, alpha },
    { f, beta, term },
    { f, beta, term, alpha },
    { f, result, term },
    { f, result, beta, term, alpha },
    { term[name], term },
    { term[name], term, alpha },
    { term[name], term, beta, alpha },
    { term[name], result, term },
    { term[name], result, term, alpha },
    { term[name], result, beta, term, alpha },
  })
  form[#form + 1], form[#form + 2] = a, b
  return form[1](unpack(form, 2))
end

for _, shape in ipairs(SHAPES) do
  local function adding(d)
    return add(d, shape[1], operands(d, shape))
  end
  local function multiplying(d)
    local result, a, b = operands(d, shape)
    return d.torch[shape.plain](a, b), result[shape.plain](result, a, b)
  end
  cases[#cases + 1] = { shape[1], adding, types = 'reals', everyType = true }
  cases[#cases + 1] = shape.plain and { shape.plain, multiplying, types = 'reals' }
end

cases[#cases + 1] = {
  'the operator',
  function(d)
    local _, a, b = operands(d, SHAPES[2])
    return a * b, a * b:select(2, 1), a[1] * b:select(2, 1)
  end,
  types = 'reals',
}

return cases
