-- Each of cudnn's own modules, compiled alone.
local close = require 'support.close'
local cudnn = require 'cudnnx'
local entries = require 'cudnnx.entries'
local golden = require 'support.golden'
local lowerings = require 'cudnnx.compile.lowerings'
local modules = require 'support.modules'

local cases = golden.load('layers')
for _, case in ipairs(golden.load('batch_norm')) do
  cases[#cases + 1] = not case.fields.train and case or nil
end
for _, case in ipairs(golden.load('conv_modules')) do
  case.before = { weight = case.weight, bias = case.bias }
  cases[#cases + 1] = case
end

describe('a compiled module', function()
  for _, case in ipairs(cases) do
    it("gives nn's numbers: " .. modules.title(case), function()
      local module, x = modules.build(case, 'double'), modules.tensor(case.input)
      for _, type in ipairs({ 'float', 'half' }) do
        close(case.output, cudnn.compile(module, { type = type, strict = true }):forward(x), type)
      end
    end)
  end
end)

describe('the lowerings', function()
  it('cover every module but the compiled one', function()
    local missing = {}
    for name, class in entries(cudnn) do
      local isModule = type(class) == 'table' and class.accGradParameters and not name:find('^_')
      missing[#missing + 1] = isModule and not lowerings[class.__typename] and name or nil
    end
    table.sort(missing)
    assert.equal('Compiled', table.concat(missing, ' '))
  end)
end)
