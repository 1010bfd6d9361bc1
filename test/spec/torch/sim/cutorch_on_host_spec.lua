-- What our cutorch leaves to Torch, and Torch's functions under a CUDA default type.
local close = require 'support.close'
local cuda = require 'support.cuda'
local entries = require 'cudnnx.entries'
local process = require 'support.process'
local refuses = require 'support.refuses'

require('support.skip').unless(cuda.load(), 'CUDA tensors need LuaJIT')

local A = torch.FloatTensor({ { 4, 1, 0 }, { 1, 3, 1 }, { 0, 1, 2 } })
local B = torch.FloatTensor({ { 1, 2 }, { 3, 4 }, { 5, 7 } })
local CUBE, TAU = torch.range(1, 27):view(3, 3, 3):float(), torch.FloatTensor({ 1, 0.5, 0 })

-- stylua: ignore
local CALLS = {
  gesv = { B, A }, gels = { B, A }, trtrs = { B, A, 'L' }, symeig = { A, 'V' }, eig = { A, 'V' },
  svd = { B }, inverse = { A }, potrf = { A }, potrs = { B, A }, potri = { A }, pstrf = { A },
  qr = { B }, geqrf = { B }, orgqr = { A, TAU }, ormqr = { A, TAU, B }, histc = { B, 3 },
  bhistc = { B, 2 }, conv2 = { A, B }, xcorr2 = { A, B, 'F' }, conv3 = { CUBE, CUBE },
  xcorr3 = { CUBE, CUBE }, match = { A, A },
}

describe('a function with no kernel', function()
  for name, given in entries(CALLS) do
    it("gives the host's results: " .. name, function()
      local moved = {}
      for i, value in ipairs(given) do
        moved[i] = torch.isTensor(value) and value:cuda() or value
      end
      local ok, message = pcall(torch[name], unpack(given))
      if not ok then
        assert.truthy(message:find('Lapack library not found'), message)
        return refuses(name .. '.*Lapack library not found', torch[name], unpack(moved))
      end
      local results = { torch[name](unpack(moved)) }
      for i, wanted in ipairs({ torch[name](unpack(given)) }) do
        assert.truthy(torch.type(results[i]):find('Cuda'))
        close(wanted:double(), results[i]:double())
      end
    end)
  end

  it('writes into a given result, takes half, and names itself in errors', function()
    local result, x = torch.CudaHalfTensor(), B:cudaHalf()
    assert.is_true(rawequal(result, torch.histc(result, x, 2, 0, 8)))
    assert.same({ { 3, 3 }, { 3, 3 } }, { result:totable(), x:histc(2, 0, 8):totable() })
    refuses('inverse: it is not defined for a torch.CudaIntTensor', torch.inverse, A:cudaInt())
    refuses('inverse: .*square', torch.inverse, B:cuda())
  end)

  it('refuses what would crash Torch', function()
    local x, none = A:cuda(), torch.CudaTensor()
    refuses('qr: .*no dimension', torch.qr, none)
    refuses('match: .*no dimension', torch.match, none, x)
    refuses('match: .*no dimension', torch.match, x.new(), x, none)
    refuses('histc: .*got 0', torch.histc, x, 0)
    refuses('bhistc: .*got %-1', x.bhistc, x, -1)
  end)

  it('says so once', function()
    local source = "require 'cutorch' for i = 1, 2 do torch.ones(2):cuda():histc() end"
    local notice = 'cudnnx: histc has no GPU kernel, so it runs on the CPU, slowly\n'
    assert.equal(notice, process.lua(cuda.prelude .. source).stderr)
  end)
end)

describe('under a CUDA default type', function()
  local before = torch.getdefaulttensortype()
  before_each(function()
    torch.setdefaulttensortype('torch.CudaTensor')
  end)
  after_each(function()
    torch.setdefaulttensortype(before)
  end)

  it('every function and method of a host tensor exists', function()
    for _, kind in ipairs({ 'Float', 'Byte', 'Long' }) do
      local host = torch.getmetatable('torch.' .. kind .. 'Tensor')
      local ours = torch.getmetatable(('torch.Cuda' .. kind .. 'Tensor'):gsub('Float', ''))
      for name in entries(host) do
        assert(ours[name], name)
      end
      for name in entries(host.torch) do
        assert(ours.torch[name], name)
      end
    end
  end)

  it("functions of numbers are the host's, from Torch's generator", function()
    local host, generator = torch.DoubleTensor.torch, torch.Generator()
    for name in entries(host) do
      for _, given in ipairs({ {}, { 0.5 }, { 1, 9 }, { 1, 3, 0.5 }, { generator, 0.5 } }) do
        local function call(run)
          torch.manualSeed(1)
          torch.manualSeed(generator, 2)
          return select(2, pcall(run, unpack(given)))
        end
        local wanted = call(host[name])
        if type(wanted) == 'number' then
          assert.equal(name .. ' ' .. wanted, name .. ' ' .. tostring(call(torch[name])))
        end
      end
    end
  end)

  it('functions of sizes make CUDA tensors', function()
    for name in ('rand randn randperm eye zeros ones'):gmatch('%S+') do
      local made = torch[name](3)
      assert.same({ 'torch.CudaTensor', 3 }, { made:type(), made:size(1) })
    end
    refuses('rand: .*torch.Generator', torch.rand, torch.Generator(), 3)
  end)

  it('host tensors keep their functions', function()
    local state = torch.multinomialAliasSetup(torch.DoubleTensor({ 0.5, 0.5 }))
    assert.is_true(torch.multinomialAlias(torch.LongTensor(9), state):max() <= 2)
    state = torch.multinomialAliasSetup(torch.Tensor({ 0, 3 }))
    assert.same({ 2, 2 }, torch.multinomialAlias(torch.CudaLongTensor(2), state):totable())
    assert.equal(' 1\n[torch.FloatTensor of size 1]\n', tostring(torch.FloatTensor({ 1 })))
  end)
end)
