-- The cutorch table: streams, events, BLAS handles and peer access.
local arguments = require('cudnnx.cutorch.arguments')
local entries = require('cudnnx.entries')
local native = require('cudnnx.core').cuda
local torch = require('cudnnx.cutorch.classes').torch

---@param map any lists of streams, by device
---@return {[1]: integer, [2]: integer}[] streams a device and a number for each
local function streamsIn(who, map)
  local streams = {}
  for device, list in entries(type(map) == 'table' and map or { map }) do
    if type(list) ~= 'table' then
      arguments.fail(who, 'expected a list of streams, got %s', arguments.describe(list))
    end
    for _, number in entries(list) do
      streams[#streams + 1] = { device, number }
    end
  end
  return streams
end

-- Every event is recorded first, so that no stream waits for another's waiting.
local function wait(who, waiting, awaited)
  local events = {}
  for i, stream in ipairs(awaited) do
    events[i] = native.recordEvent(who, stream[1], stream[2])
  end
  for _, event in ipairs(events) do
    for _, stream in ipairs(waiting) do
      native.waitEvent(who, stream[1], stream[2], event)
    end
    native.destroyEvent(event)
  end
end

local function addStreams(cutorch)
  cutorch.getStream, cutorch.getNumStreams = native.getStream, native.streamCount

  function cutorch.reserveStreams(count, nonBlocking)
    native.reserveStreams('reserveStreams', count, nonBlocking)
  end

  function cutorch.setStream(number)
    native.setStream('setStream', number)
  end

  function cutorch.setDefaultStream()
    native.setStream('setDefaultStream', 0)
  end

  function cutorch.streamSynchronize(number)
    native.synchronizeStream('streamSynchronize', native.getDevice(), number)
  end

  function cutorch._sleep(cycles)
    native.sleep('_sleep', native.getDevice(), native.getStream(), cycles)
  end
end

local function addOrdering(cutorch)
  function cutorch.streamWaitFor(number, list)
    local who, device = 'streamWaitFor', native.getDevice()
    wait(who, { { device, number } }, streamsIn(who, { [device] = list or false }))
  end

  function cutorch.streamWaitForMultiDevice(device, number, map)
    local who = 'streamWaitForMultiDevice'
    wait(who, { { device, number } }, streamsIn(who, map or false))
  end

  function cutorch.streamBarrier(list)
    local streams = streamsIn('streamBarrier', { [native.getDevice()] = list or false })
    wait('streamBarrier', streams, streams)
  end

  function cutorch.streamBarrierMultiDevice(map)
    local streams = streamsIn('streamBarrierMultiDevice', map or false)
    wait('streamBarrierMultiDevice', streams, streams)
  end

  local Event
  Event = torch.newmetatable('cutorch.Event', nil, function()
    local event = native.recordEvent('Event', native.getDevice(), native.getStream())
    return setmetatable({ event }, Event)
  end, nil, nil, cutorch)

  function Event:waitOn()
    native.waitEvent('waitOn', native.getDevice(), native.getStream(), self[1])
  end
end

-- Each stream has a cuBLAS handle of its own, which is what programs reserved them for.
local function addBlasHandles(cutorch)
  local count, current = 1, 1

  function cutorch.reserveBlasHandles(wanted)
    count = math.max(count, arguments.integer('reserveBlasHandles', 'the count', wanted, 0))
  end

  function cutorch.getNumBlasHandles()
    return count
  end

  function cutorch.setBlasHandle(number)
    current = arguments.integer('setBlasHandle', 'the handle', number, 1, count)
  end

  function cutorch.getBlasHandle()
    return current
  end
end

local function addPeers(cutorch)
  function cutorch.getPeerToPeerAccess(device, other)
    return native.peerAccess('getPeerToPeerAccess', device, other)
  end

  function cutorch.setPeerToPeerAccess(device, other, on)
    native.peerAccess('setPeerToPeerAccess', device, other, on)
  end

  function cutorch.getKernelPeerToPeerAccess()
    return native.kernelsReachPeers()
  end

  function cutorch.setKernelPeerToPeerAccess(on)
    native.kernelsReachPeers(on)
  end
end

---@param cutorch table
return function(cutorch)
  addStreams(cutorch)
  addOrdering(cutorch)
  addBlasHandles(cutorch)
  addPeers(cutorch)
end
