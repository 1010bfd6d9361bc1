-- cudnn.profile on our own modules and tensors. No time is judged here.
local backend = require 'support.backend'
local cudnn = require 'cudnnx'
local profiles = require 'support.profiles'
local refuses = require 'support.refuses'

local profile, column = profiles.run, profiles.column
local DEVICE = backend.gpu and 'gpu' or 'cpu'

local function network()
  return cudnn.Sequential():add(cudnn.Tanh(true)):add(cudnn.Sequential():add(cudnn.ReLU()))
end

local function input(device, type)
  return cudnn.tensor(
    { { { { type == 'byte' and 1 or -1, 2 }, { 3, 4 } } } },
    { device = device, type = type }
  )
end

local function hostRelu()
  local module = cudnn.ReLU()
  module.updateOutput = module.updateOutput
  return module
end

describe('a profile', function()
  it('has a row for each module, which its container includes', function()
    local found = profile(network():float(), input('cpu'), { backward = true })
    local sequence = cudnn.Sequential().__typename
    local names = { sequence, 'cudnn.Tanh', sequence, 'cudnn.ReLU' }
    assert.same(names, column(found, 'name'))
    assert.same({ '', '1', '2', '2.1' }, column(found, 'path'))
    assert.same({ DEVICE, DEVICE, DEVICE, DEVICE }, column(found, 'place'))
    local whole, own = found.modules[1], 0
    for _, row in ipairs(found.modules) do
      own = own + row.own
    end
    assert.near(own, whole.forward + whole.backward, 1e-9)
    assert.near(1, whole.share, 1e-9)
  end)

  it('counts the bytes of host tensors that go to the GPU and back', function()
    local found, each = profile(network():float(), input('cpu')), backend.gpu and 2 * 16 or 0
    assert.same({ 2 * each, each, each, each }, column(found, 'bytes'))
    assert.is_nil(found.backward)
    assert.equal(backend.gpu and 'gpu' or 'compile', found.advice.kind)
  end)

  it('advises float for a network in double', function()
    local advice = profile(network():double(), input('cpu', 'double')).advice
    assert.matches('model:float()', advice.change, 1, true)
  end)

  it('leaves the input, the model and the generator alone', function()
    local model, x = cudnn.ReLU(true):float(), input('cpu')
    function model:updateOutput(given)
      self.drawn = require('cudnnx').randn({ 1 })
      return getmetatable(self).updateOutput(self, given)
    end
    cudnn.manualSeed(5)
    local expected = cudnn.randn({ 2 }):totable()
    cudnn.manualSeed(5)
    profile(model, x)
    assert.same(expected, cudnn.randn({ 2 }):totable())
    assert.same(input('cpu'):totable(), x:totable())
    assert.is_nil(model.drawn)
    assert.is_nil(rawget(model, 'forward'))
  end)

  it('is printed, unless it is quiet', function()
    local printed, print = {}, _G.print
    _G.print = function(text)
      printed[#printed + 1] = text
    end
    local _, found = pcall(cudnn.profile, cudnn.ReLU():float(), input('cpu'))
    pcall(profile, cudnn.ReLU():float(), input('cpu'))
    _G.print = print
    assert.same({ found.text }, printed)
  end)

  it('refuses what it cannot run, by name', function()
    local x, model = input('cpu'), network():float()
    refuses('profile: expected a module, got a tensor', cudnn.profile, x, model)
    refuses('profile: expected a module, got nil', cudnn.profile)
    refuses('profile: expected an input', cudnn.profile, model)
    refuses("unknown option 'backwards'", cudnn.profile, model, x, { backwards = true })
    refuses('backward must be true or false', cudnn.profile, model, x, { backward = 1 })
    refuses('passes must be a whole number', cudnn.profile, model, x, { passes = 0 })
    refuses('profile: the forward pass failed', cudnn.profile, model, 'text')
    refuses('for inference only', cudnn.profile, cudnn.compile(model), x, { backward = true })
  end)
end)

describe("a compiled model's profile", function()
  it('shows its ends, and charges a host step with its transfers', function()
    local model = cudnn.Sequential():add(cudnn.Tanh()):add(hostRelu()):add(cudnn.Sigmoid())
    local found = profile(cudnn.compile(model:float()), input('cpu', 'byte'))
    assert.same(
      { 'cudnn.Compiled', '(input)', 'cudnn.Tanh', 'cudnn.ReLU', 'cudnn.Sigmoid', '(output)' },
      column(found, 'name')
    )
    local whole = backend.gpu and 'both' or 'cpu'
    assert.same({ whole, DEVICE, DEVICE, 'cpu', DEVICE, DEVICE }, column(found, 'place'))
    -- So few bytes are converted on the host. The host step is cudnn's, and so uses the GPU too.
    local bytes = backend.gpu and { 96, 16, 0, 64, 0, 16 } or { 0, 0, 0, 0, 0, 0 }
    assert.same(bytes, column(found, 'bytes'))
  end)

  it('charges a chain of element-wise steps to the first of them', function()
    local row = profile(cudnn.compile(network():float()), input()).modules[3]
    assert.equal('cudnn.Tanh', row.name)
    assert.is_not.equal(0, row.forward) -- which only a row that is never charged has
  end)

  it('is part of that of its container', function()
    local model =
      cudnn.Sequential():add(cudnn.compile(cudnn.Sequential():add(cudnn.ReLU()):float()))
    local found = profile(model, input())
    assert.same({ '', '1', '', '1.1', '' }, column(found, 'path'))
    assert.equal(0, found.bytes)
  end)
end)

describe('the advice', function()
  local function kindFor(rows, backward)
    for _, row in ipairs(rows) do
      row.name, row.path, row.share = row.name or 'my.Layer', '1', 0.5
      row.place, row.type, row.bytes = row.place or 'gpu', row.type or 'half', row.bytes or 0
    end
    return require('cudnnx.profile.advice')({ modules = rows, backward = backward }).kind
  end

  it('follows the time', function()
    local function compiled(host, upload, float)
      return kindFor({
        { compiled = true, own = host, place = 'cpu', hostStep = true, roundTrip = true },
        { compiled = true, own = upload, inputType = 'float', bytes = 1 },
        { compiled = true, own = float, type = 'float' },
        { compiled = true, own = 1 },
      })
    end
    assert.same(
      { 'hostSteps', 'input', 'half', 'none' },
      { compiled(9, 1, 1), compiled(1, 9, 1), compiled(1, 1, 9), compiled(0, 0, 0) }
    )
  end)

  it("names a module, and not the copy at a compiled model's end", function()
    local rows = { { name = '(input)', own = 2 }, { name = 'nn.Abs', own = 1 } }
    for _, row in ipairs(rows) do
      row.compiled, row.path, row.share, row.place, row.type = true, '', 0.3, 'cpu', 'float'
      row.bytes = 0
    end
    assert.matches('make nn.Abs', require('cudnnx.profile.advice')({ modules = rows }).change)
  end)

  it('never offers compiling for training', function()
    local function convolution()
      return { { name = 'cudnn.SpatialConvolution', own = 1 } }
    end
    assert.same({ 'compile', 'benchmark' }, { kindFor(convolution()), kindFor(convolution(), 1) })
  end)
end)
