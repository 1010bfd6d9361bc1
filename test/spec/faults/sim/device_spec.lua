-- The program around us keeps its current GPU, whichever one we work on.
local core = require 'cudnnx.core'
local entries = require 'cudnnx.entries'
local ffi = require 'ffi'
local selftest = require 'cudnnx.selftest'
local sim = require 'support.sim'

ffi.cdef([[
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
]])

local function makeCurrent(device)
  local driver, context = ffi.load('libcuda.so.1'), ffi.new('void *[1]')
  assert.equal(0, driver.cuInit(0))
  assert.equal(0, device and driver.cuDevicePrimaryCtxRetain(context, device) or 0)
  assert.equal(0, driver.cuCtxSetCurrent(context[0]))
end

-- A capture runs our own Lua from inside a call, which has not yet returned.
local function insideCall()
  for level = 1, math.huge do
    local frame = debug.getinfo(level, 'f')
    if not frame or frame.func == core.runAsGraph then
      return frame ~= nil
    end
  end
end

jit.off()

describe("the caller's current GPU", function()
  for name, device in entries({ none = false, ours = 0, another = 1 }) do
    it('is as it was after every call, when it is ' .. name, function()
      makeCurrent(device)
      local checks, moves = 0, 0
      for _, case in ipairs(selftest.cases()) do
        collectgarbage()
        collectgarbage('stop') -- a finalizer can run inside a call
        debug.sethook(function()
          local kept = sim.currentDevice() == (device or nil) or insideCall()
          checks, moves = checks + 1, moves + (kept and 0 or 1)
        end, 'l')
        local ok, why = pcall(selftest.run, case, case.types and case.types[1] or 'float', 'gpu')
        debug.sethook()
        collectgarbage('restart')
        assert(ok, why)
        assert.equal(0, moves, case.name)
      end
      assert.is_true(checks > 1000)
    end)
  end
end)
