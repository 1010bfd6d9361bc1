-- Turns the facts of a report into problems, each with a command that deals with it.
local commands = require 'cudnnx.doctor.commands'

---@class cudnnx.Problem
---@field code string
---@field message string
---@field fix string

---@alias cudnnx.AddProblem fun(code: string, message: string, fix: string)

---@param text string
---@return string
local function firstLine(text)
  return (text:match('^[^\n]*'):gsub('[.:]$', ''))
end

---The fix for each cause that the search gives.
---@type table<string, fun(candidate: cudnnx.Candidate, report: cudnnx.Report): string?>
local REPAIRS = {
  ['unreadable'] = function(candidate)
    local chmod = ('chmod a+r %s/libcudnn*'):format(
      commands.quote(commands.folderOf(candidate.path))
    )
    return not commands.windows and commands.asRoot(chmod) or nil
  end,
  ['no-cublas'] = function(candidate, report)
    return commands.installLibrary(report, 'cublas', candidate.cuda)
  end,
  ['graph-only'] = function()
    return commands.unset('CUDNN_LIB_CONFIG')
  end,
  ['foreign-part'] = function(candidate)
    local sublibrary = assert(candidate.foreignSublibrary)
    local folder = commands.folderOf(sublibrary)
    if folder == commands.folderOf(candidate.path) then
      return commands.move(sublibrary, sublibrary .. '.old')
    end
    local name = sublibrary:match('[^/\\]*$')
    return commands.dropFolders(name) or commands.set('CUDNN_PATH', folder)
  end,
}

---Repairs a refused cuDNN. Failing that, it widens the search, and installs one if there is none.
---@param report cudnnx.Report
---@param discovery cudnnx.Discovery
---@return string
local function getGoodCudnn(report, discovery)
  if discovery.closedFolder then
    return commands.asRoot('chmod a+rx ' .. commands.quote(discovery.closedFolder))
  end
  for _, candidate in ipairs(report.candidates) do
    local repair = not candidate.usable
      and candidate.cause
      and REPAIRS[candidate.cause](candidate, report)
    if repair then
      return repair
    end
  end
  local steps = {}
  for index, variable in ipairs(discovery.obstacles or {}) do
    steps[index] = commands.unset(variable)
  end
  steps[#steps + 1] = not discovery.installed and commands.installCudnn(report) or nil
  return table.concat(steps, ' && ')
end

---@param add cudnnx.AddProblem
---@param report cudnnx.Report
---@param discovery cudnnx.Discovery
local function loading(add, report, discovery)
  if discovery.coreError then
    add('no-core', 'the native module does not load: ' .. discovery.coreError, commands.reinstall())
  elseif discovery.badVariable then
    add('bad-variable', firstLine(discovery.failure), commands.unset(discovery.badVariable))
  elseif discovery.failure then
    local code = discovery.cudnnPath and 'bad-cudnn-path' or 'no-cudnn'
    add(code, firstLine(discovery.failure), getGoodCudnn(report, discovery))
  end
end

---@param add cudnnx.AddProblem
---@param report cudnnx.Report
---@param discovery cudnnx.Discovery
local function chosenCudnn(add, report, discovery)
  local chosen = report.selected
  if not chosen then
    return
  end
  if chosen.gpuError then
    local cause = assert(chosen.cause)
    local fix = assert(REPAIRS[cause](chosen, report))
    add(cause, chosen.path .. ': ' .. chosen.gpuError, fix)
  end
  if discovery.missingNvrtc then
    local message = 'cuDNN will not find its %s, so it cannot use the engines that it compiles'
    local fix = discovery.missingNvrtc == 'libnvrtc.so'
        and commands.exposeNvrtc(chosen.cuda, discovery.hiddenNvrtc)
      or commands.installLibrary(report, 'nvrtc', chosen.cuda)
    add('no-nvrtc', message:format(discovery.missingNvrtc), fix)
  end
  if chosen.warning then
    add('doubtful-cudnn', chosen.warning, getGoodCudnn(report, discovery))
  end
  if discovery.mixedWith then
    local message = '%s is mixed with a sub-library of another installation: %s'
    local fix = commands.set('CUDNN_PATH', commands.folderOf(discovery.mixedWith))
    add('mixed-parts', message:format(chosen.path, discovery.mixedWith), fix)
  end
end

local TOOLKIT = {
  { key = 'nvrtc', loss = "NVRTC was found, so cudnnx's own kernels cannot run" },
  { key = 'cublas', loss = 'cuBLAS was found, so nothing that needs it can run' },
}

---@param report cudnnx.Report
---@param library 'cublas'|'nvrtc'
---@param variable string
---@return string
local function getToolkitLibrary(report, library, variable)
  local found = report[library]
  for _, candidate in ipairs(found.candidates) do
    if candidate.mixed and not found.named then
      return commands.set(variable, candidate.path)
    end
  end
  local install = found.wanted
    and not found.installed
    and commands.installLibrary(report, library, found.wanted)
  return commands.chain(found.named and commands.unset(variable), install or nil)
end

---Without a GPU neither is needed, so only a wrong variable is a problem there.
---@param add cudnnx.AddProblem
---@param report cudnnx.Report
local function toolkit(add, report)
  for _, library in ipairs(TOOLKIT) do
    local found, variable = report[library.key], 'CUDNNX_' .. library.key:upper()
    if found and not found.selected and not found.disabled and (found.named or found.wanted) then
      local where = found.named and ('%s is %s, where '):format(variable, found.named) or ''
      local fix = getToolkitLibrary(report, library.key, variable)
      add('no-usable-' .. library.key, where .. 'no usable ' .. library.loss, fix)
    end
  end
end

---Never a command that could lose the file, or the only name by which it is found.
---@param candidate cudnnx.Candidate
---@return string
local function renaming(candidate)
  local path = assert(candidate.misnamed)
  local name = commands.windows and 'cudnn64_%s.dll' or 'libcudnn.so.%s'
  local folder = path:match('^.*[/\\]') or ''
  local right = folder .. name:format(candidate.version:match('^%d+'))
  local steps, target = {}, commands.exists(right) and path .. '.misnamed' or right
  if path == candidate.path and not commands.windows then -- links to it must follow
    local full = folder .. name:format(candidate.version)
    target = target ~= right and not commands.exists(full) and full or target
    for _, link in ipairs(candidate.foundAs) do
      local relink = commands.link(target, link)
      steps[#steps + 1] = link:match('[^/]*$') ~= path:match('[^/]*$') and relink or nil
    end
  end
  table.insert(steps, 1, commands.move(path, target))
  return table.concat(steps, ' && ')
end

---@param add cudnnx.AddProblem
---@param report cudnnx.Report
local function names(add, report)
  for _, candidate in ipairs(report.candidates) do
    if candidate.misnamed then
      local message = '%s is misnamed: it is cuDNN %s'
      add('misnamed', message:format(candidate.misnamed, candidate.version), renaming(candidate))
    end
  end
end

---A stub, or a container's compatibility driver, may stand in front of the machine's own.
---@param driver cudnnx.Driver
---@return string?
local function uncoverDriver(driver)
  local folder = driver.alternative and commands.folderOf(driver.alternative)
  if folder or driver.stub then
    return commands.dropFolders('libcuda.so.1', folder) or folder and commands.prependFolder(folder)
  end
end

---@param add cudnnx.AddProblem
---@param report cudnnx.Report
local function driver(add, report)
  local state, reason = report.driver.state, report.driver.reason or ''
  local onCpu = commands.set('CUDNNX_DEVICE', 'cpu')
  local effect = report.device == 'gpu' and ', and CUDNNX_DEVICE=gpu makes all work fail'
    or report.ok and ', so work runs on the CPU'
    or ''
  if state == 'absent' then
    add('no-driver', reason .. effect, onCpu)
  elseif state == 'no-gpu' then
    add('no-gpu', reason .. effect, onCpu)
  elseif report.driver.stub then -- beside a GPU, its state is 'broken'
    local message = reason .. (state == 'stub' and effect or '')
    add('stub-driver', message, uncoverDriver(report.driver) or onCpu)
  elseif state == 'hidden' then
    add('hidden-gpus', reason .. effect, commands.unset('CUDA_VISIBLE_DEVICES'))
  elseif state == 'broken' then
    local fix = uncoverDriver(report.driver)
    local advice = '; check nvidia-smi, and restart the machine if the driver was updated'
    add('broken-driver', fix and reason or reason .. advice, fix or onCpu)
  end
end

---@param add cudnnx.AddProblem
---@param report cudnnx.Report
---@param discovery cudnnx.Discovery
local function search(add, report, discovery)
  if discovery.probeError then
    local message = 'installations were judged by their files alone: ' .. discovery.probeError
    add('no-probe', message, commands.reinstall())
  end
  if discovery.cacheError then
    local fix = commands.set('CUDNNX_CACHE_DIR', 'off')
    add('no-cache', 'results are not cached: ' .. discovery.cacheError, fix)
  end
  if discovery.cutShort then
    local message = ('the search stopped after %d installations'):format(#report.candidates)
    local path = (report.selected or report.candidates[1]).path
    add('too-many-copies', message, commands.set('CUDNN_PATH', path))
  end
end

---@param add cudnnx.AddProblem
---@param report cudnnx.Report
local function modules(add, report)
  local lua = report.lua
  if lua.torchError then
    local rock = lua.torchError:match("module '(%w+)' not found") or 'nn'
    local fix = commands.installRock(rock:match('^lib') and 'nn' or rock, lua.nnModule)
    add('broken-torch', 'nn does not load: ' .. firstLine(lua.torchError), fix)
  end
  if lua.cutorchError and lua.cutorchModuleIsOurs then
    add('mismatched-cutorch', firstLine(lua.cutorchError), commands.installBoth(lua.cutorchModule))
  elseif lua.cutorchError then
    -- With no GPU it cannot load, and may be sound. It does not build on a current CUDA.
    local fix = report.gpus[1] and commands.removeModule('cutorch', lua.cutorchModule)
      or commands.set('CUDNNX_DEVICE', 'cpu')
    local message = 'cutorch does not load, so there are no CUDA tensors: '
    add('broken-cutorch', message .. firstLine(lua.cutorchError), fix)
  end
  if lua.cudnnModule and not lua.cudnnModuleIsOurs then
    local message = ("require 'cudnn' finds %s, not cudnnx"):format(lua.cudnnModule)
    add('other-cudnn-rock', message, commands.removeModule('cudnn', lua.cudnnModule))
  end
end

---@param report cudnnx.Report
---@param discovery cudnnx.Discovery
---@return cudnnx.Problem[]
return function(report, discovery)
  local problems = {}
  local function add(code, message, fix)
    problems[#problems + 1] = { code = code, message = message, fix = fix }
  end
  for _, check in ipairs({ loading, chosenCudnn, toolkit, names, driver, search, modules }) do
    check(add, report, discovery)
  end
  return problems
end
