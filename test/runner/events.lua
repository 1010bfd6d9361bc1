-- A busted output handler that appends each event to a file at once, so that a crash loses nothing.
local json = require 'dkjson'
local skip = require 'support.skip'

local function text(message)
  return tostring(type(message) == 'table' and message.message or message)
end

return function()
  local busted = require 'busted'
  local fullName = require('busted.outputHandlers.base')().getFullName
  local path = assert(os.getenv('CUDNNX_TEST_EVENTS'))

  local function record(kind, element, detail)
    local file = assert(io.open(path, 'a'))
    -- Field by field: dkjson walks a table with `pairs`, which cudnnx/entries.lua warns of.
    local name = json.encode(element and fullName(element))
    file:write(('{"kind":"%s","name":%s,"detail":%s}\n'):format(kind, name, json.encode(detail)))
    file:close()
    return nil, true
  end

  local function failed(element, _, message, trace)
    local reason = skip.reasonIn(text(message))
    if reason then
      return record('skipped', element, reason)
    end
    return record('failed', element, text(message) .. (trace and trace.traceback or ''))
  end

  local function subscribe()
    busted.subscribe({ 'failure' }, failed)
    busted.subscribe({ 'error' }, failed)
    busted.subscribe({ 'test', 'start' }, function(element)
      return record('started', element)
    end)
    busted.subscribe({ 'pending' }, function(element, _, message)
      element.reason = text(message):gsub('^[^\n]-:%d+: ', '')
      return nil, true
    end)
    busted.subscribe({ 'test', 'end' }, function(element, _, status)
      local kind = ({ success = 'passed', pending = 'skipped' })[status] or 'ended'
      return record(kind, element, element.reason or element.name)
    end)
    busted.subscribe({ 'exit' }, function()
      return record('finished')
    end)
  end

  return { subscribe = subscribe }
end
