-- Answers the requests of conv/contest.lua for cudnnx or nn.   usage: conv.lua cudnnx|nn
local child = require 'frame.child'
local timing = require 'frame.timing'

local library, now, onGpu, runners
local handlers = {}

local function mapped(pattern)
  for line in io.lines('/proc/self/maps') do
    local path = line:match('/.*')
    if path and path:find(pattern) then
      return path
    end
  end
end

function handlers.start(request)
  library, now = require('peers.conv_' .. arg[1]), timing[request.settings.clock]
  onGpu = request.settings.device == 'gpu'
  local about = library.start(request.settings)
  about.path = mapped('/libcudnn%.so') or mapped('/lib[^/]*blas') or mapped('/libmkl')
  return about
end

function handlers.prepare(request)
  local answer
  answer, runners = library.prepare(request.problem, now)
  return answer
end

-- The untimed calls take the GPU back from whichever peer had it last.
function handlers.time(request)
  local runner = runners[request.runner]
  if onGpu or request.repeats > 1 then
    runner(math.ceil(request.repeats / 8))
  end
  return { seconds = runner(request.repeats) }
end

child.serve(handlers, function()
  library.wait()
end)
