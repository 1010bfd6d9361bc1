-- A report as text for a terminal or a bug report.

local commands = require 'cudnnx.doctor.commands'

local COLOURS = { good = 32, bad = 31, warning = 33 }
local LABEL_WIDTH = 10

---@alias cudnnx.Say fun(label: string, text: string, tone: string?)

---@param candidate table
---@return string
local function identity(candidate)
  local cuda = candidate.cuda and ' for CUDA ' .. candidate.cuda or ''
  local version = candidate.version and candidate.version .. cuda .. '  ' or ''
  return ('%s%s  (%s)'):format(version, candidate.path, candidate.source)
end

---@param say cudnnx.Say
---@param report cudnnx.Report
local function installations(say, report)
  if report.selected then
    say('cuDNN', identity(report.selected), 'good')
    say('', '  chosen: ' .. report.selected.reason)
  elseif report.ok then
    say('cuDNN', 'none is needed: CUDNNX_DEVICE is cpu', 'good')
  else
    say('cuDNN', 'none can be used', 'bad')
  end
  local label = report.selected and 'Others' or 'Found'
  for _, candidate in ipairs(report.candidates) do
    if not candidate.selected then
      say(label, identity(candidate))
      say('', '  ' .. candidate.reason, not candidate.usable and 'warning' or nil)
      label = ''
    end
  end
end

---@param say cudnnx.Say
---@param label string
---@param found cudnnx.Toolkit
local function toolkit(say, label, found)
  local chosen = found.selected
  if chosen then
    say(
      label,
      identity(chosen) .. (chosen.target and ', compiling for ' .. chosen.target or ''),
      'good'
    )
  else
    say(label, found.disabled and ('CUDNNX_%s is none'):format(label:upper()) or 'none can be used')
  end
  for _, candidate in ipairs(found.candidates) do
    if candidate.reason then
      say('', identity(candidate))
      say('', '  ' .. candidate.reason, 'warning')
    end
  end
end

local DRIVER_STATES = {
  absent = 'none',
  stub = "the CUDA toolkit's stub",
  broken = 'unusable',
  unknown = 'not asked',
}

---@param say cudnnx.Say
---@param report cudnnx.Report
local function machine(say, report)
  local driver = report.driver
  local summary = DRIVER_STATES[driver.state] or ('for CUDA %s'):format(driver.version or '?')
  say('Driver', summary .. (driver.path and '  ' .. driver.path or ''))
  for index, gpu in ipairs(report.gpus) do
    local line = '%s, compute capability %s, %.0f GiB'
    say('GPU ' .. index, line:format(gpu.name, gpu.capability, gpu.memory / 2 ^ 30))
  end
  if driver.state == 'hidden' or driver.state == 'no-gpu' then
    say('GPUs', driver.state == 'hidden' and 'hidden by CUDA_VISIBLE_DEVICES' or 'none')
  end
end

---@param loads boolean
---@param failure string?
---@return string
local function loadState(loads, failure)
  return loads and 'loads' or failure and 'does not load' or 'is not in use'
end

---@param say cudnnx.Say
---@param lua cudnnx.LuaFacts
local function modules(say, lua)
  local torch = loadState(lua.torch, lua.torchError)
  local cutorch = loadState(lua.cutorch, lua.cutorchError)
  cutorch = lua.cutorchModuleIsOurs and not lua.cutorchError and "is cudnnx's" or cutorch
  say('Lua', ('%s; Torch %s; cutorch %s'):format(lua.interpreter, torch, cutorch))
  say('', "require 'cudnn' finds " .. (lua.cudnnModule or 'nothing'))
  if not lua.torch then
    return
  end
  say('', "require 'cutorch' finds " .. (lua.cutorchModule or 'nothing'))
  if lua.cutorchModuleIsOurs then
    say('', 'packages that link to libTHC (stn, inn, warp-ctc) do not work with it')
  elseif not lua.cutorchModule or lua.cutorchError then
    say('', "for cudnnx's cutorch and cunn: " .. commands.installCutorch(lua.nnModule or ''))
  end
end

---@param say cudnnx.Say
---@param report cudnnx.Report
local function places(say, report)
  for index, place in ipairs(report.searched) do
    local note = place.skipped and ', skipped: ' .. place.skipped or ''
    say(index == 1 and 'Searched' or '', ('%s  (%s%s)'):format(place.folder, place.source, note))
  end
end

---@param report cudnnx.Report
---@param options {verbose: boolean?, colour: boolean?}
---@return string
return function(report, options)
  local lines = {}
  local function say(label, text, tone)
    -- A file's name must not drive the terminal.
    text = text:gsub('%s*\n%s*', ' '):gsub('[%z\1-\31\127]', '?')
    if tone and options.colour then
      text = ('\27[%dm%s\27[0m'):format(COLOURS[tone], text)
    end
    lines[#lines + 1] = label .. (' '):rep(LABEL_WIDTH - #label) .. text
  end
  installations(say, report)
  if report.device ~= 'cpu' then
    toolkit(say, 'NVRTC', report.nvrtc)
    toolkit(say, 'cuBLAS', report.cublas)
  end
  machine(say, report)
  modules(say, report.lua)
  if options.verbose then
    places(say, report)
  end
  lines[#lines + 1] = #report.problems == 0 and '\nNo problems were found.' or ''
  for _, problem in ipairs(report.problems) do
    say('Problem', problem.message, report.ok and 'warning' or 'bad')
    say('  fix', problem.fix)
  end
  return table.concat(lines, '\n') .. '\n'
end
