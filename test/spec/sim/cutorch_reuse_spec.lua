-- Memory that queued work still reads is neither overwritten nor reused. The simulator runs a
-- stream only when something waits for it, so a missing wait shows as the later value.
local backend = require 'support.backend'
local cuda = require 'support.cuda'
local process = require 'support.process'

require('support.skip').unless(backend.kernels and cuda.load(), 'cutorch needs NVRTC and LuaJIT')
if backend.name ~= 'sim9' then
  return
end

local START = [[
  local sim, torch, cutorch = require 'support.sim', require('support.cuda').load()
  local function new(value) return torch.CudaTensor(4):fill(value) end
  local x = new(1)
  local function overwrite() x:fill(7) x:totable() end
  local function replace() x = nil collectgarbage() new(7):totable() end
]]

local function expectOnes(source, caching)
  source = START .. source .. ' print(table.concat(y:totable()), #sim.violations())'
  local result = process.lua(source, { env = { THC_CACHING_ALLOCATOR = caching } })
  assert(result.stdout == '1111\t0\n', result.output)
end

describe('a tensor that another GPU reads', function()
  for _, read in ipairs({ 'copy', 'add' }) do
    it('can be changed or freed straight after its ' .. read, function()
      for _, case in ipairs({ { 'overwrite', '1' }, { 'replace', '1' }, { 'replace', '0' } }) do
        local source = [[
          cutorch.setKernelPeerToPeerAccess(true)
          cutorch.setDevice(2)
          local y = new(0):%s(x)
          cutorch.withDevice(1, %s)]]
        expectOnes(source:format(read, case[1]), case[2])
      end
    end)
  end
end)

describe('a freed storage', function()
  it('is not reused while another stream reads it', function()
    local source = [[
      local y, rest = new(0), {}
      local function address(t) return tonumber(require('ffi').cast('intptr_t', t:data())) end
      local freed = address(x)
      cutorch.reserveStreams(1, true)
      cutorch.synchronize()
      cutorch.setStream(1)
      y:add(x)
      cutorch.setStream(0)
      x = nil
      collectgarbage() -- the pointer that `data` read goes first
      collectgarbage()
      repeat -- until the rest of its segment is used up
        rest[#rest + 1] = torch.CudaTensor(128)
        assert(#rest < 5000, 'it was never reused')
      until address(rest[#rest]) == freed
      rest[#rest]:fill(7):totable()
      cutorch.synchronize()]]
    expectOnes(source, '1')
  end)
end)
