-- The module that cudnn.compile returns. Its program is in no field, so :type() cannot harm it.
local class = require('cudnnx.nn.class')
local core = require('cudnnx.core')
local entries = require('cudnnx.entries')

local programs = setmetatable({}, { __mode = 'k' })

local function programOf(self)
  return programs[self] or error('cudnnx: a cudnn.Compiled must come from cudnn.compile(model)', 0)
end

local function refuseTraining()
  error('cudnnx: a compiled model is for inference only: call backward on the original model', 2)
end

return function()
  local Compiled = class.define('Compiled', 'nn.Module')

  ---@param program cudnnx.Program
  function Compiled:__init(program)
    class.Module.__init(self)
    self.train = false
    programs[self] = program
    core.synchronize() -- the weights are uploaded on one stream, and may be read on any
  end

  function Compiled:updateOutput(input)
    self.output = programOf(self):run(input, self.output)
    return self.output
  end

  ---The module that a step counts for in the summary: in a chain of steps, the first one's.
  ---@param step cudnnx.Step
  ---@return string
  function Compiled:moduleOf(step)
    local report = require('cudnnx.compile.report')
    return report.step(step, programOf(self).segmentOf[step]).module
  end

  ---A forward that runs the steps one by one, for cudnn.profile.
  ---@param input any
  ---@param lap cudnnx.Lap
  function Compiled:forwardInLaps(input, lap)
    self.output = programOf(self):run(input, self.output, lap)
    return self.output
  end

  Compiled.backward = refuseTraining
  Compiled.updateGradInput = refuseTraining
  Compiled.accGradParameters = refuseTraining

  ---@return cudnnx.Summary
  function Compiled:summary()
    return require('cudnnx.compile.report').summary(programOf(self))
  end

  ---Each device step of the last forward, with calls that repeat it alone, for timing.
  ---@param repeats? integer how often each `replay:run()` runs its step
  ---@return {name: string, replay: cudnnx.CallList}[]
  function Compiled:isolateSteps(repeats)
    return require('cudnnx.compile.isolate')(programOf(self), repeats or 1)
  end

  function Compiled:clearState()
    programOf(self):clear()
    self.output = require('cudnnx.nn.tensors').new()
    return self
  end

  function Compiled:__tostring__()
    return require('cudnnx.compile.report').text(self:summary())
  end

  function Compiled:write(file)
    local saved = require('cudnnx.compile.saving').export(programOf(self))
    saved.fields = {}
    for name, value in entries(self) do
      saved.fields[name] = value
    end
    saved.fields.output, saved.fields.gradInput = nil, nil
    file:writeObject(saved)
  end

  function Compiled:read(file)
    local saved = file:readObject()
    self:__init(require('cudnnx.compile.saving').import(saved))
    for name, value in entries(saved.fields or {}) do
      self[name] = value
    end
  end

  ---A module with a copy of the program, and none of the fields. Unlike a file, it can share the
  ---methods that Torch cannot write.
  function Compiled:cloneProgram()
    local saving = require('cudnnx.compile.saving')
    local saved = require('cudnnx.compile.copy').deep(saving.export(programOf(self)))
    return require('cudnnx').Compiled(saving.import(saved))
  end
end
