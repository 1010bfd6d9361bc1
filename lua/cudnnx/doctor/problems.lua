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
---@type table<string, fun(candidate: cudnnx.Candidate): string?>
local REPAIRS = {
  ['unreadable'] = function(candidate)
    local chmod = ('chmod a+r %s/libcudnn*'):format(
      commands.quote(commands.folderOf(candidate.path))
    )
    return not commands.windows and commands.asRoot(chmod) or nil
  end,
  ['no-cublas'] = function(candidate)
    return commands.installLibrary('cublas', candidate.cuda)
  end,
  ['graph-only'] = function()
    return commands.unset('CUDNN_LIB_CONFIG')
  end,
  ['foreign-part'] = function(candidate)
    local part = assert(candidate.foreignPart)
    local folder = commands.folderOf(part)
    if folder == commands.folderOf(candidate.path) then
      return commands.move(part, part .. '.old')
    end
    return commands.dropFolders(part:match('[^/\\]*$')) or commands.set('CUDNN_PATH', folder)
  end,
}

---Repairs a refused copy. Failing that, it widens the search and installs one if there is none.
---@param report cudnnx.Report
---@param survey cudnnx.Survey
---@return string
local function getGoodCudnn(report, survey)
  if survey.closedFolder then
    return commands.asRoot('chmod a+rx ' .. commands.quote(survey.closedFolder))
  end
  for _, candidate in ipairs(report.candidates) do
    local repair = not candidate.usable and candidate.cause and REPAIRS[candidate.cause](candidate)
    if repair then
      return repair
    end
  end
  local steps = {}
  for index, variable in ipairs(survey.obstacles or {}) do
    steps[index] = commands.unset(variable)
  end
  steps[#steps + 1] = not survey.installed and commands.installCudnn(report) or nil
  return table.concat(steps, ' && ')
end

---@param add cudnnx.AddProblem
---@param report cudnnx.Report
---@param survey cudnnx.Survey
local function loading(add, report, survey)
  if survey.coreFault then
    add('no-core', 'the native module does not load: ' .. survey.coreFault, commands.reinstall())
  elseif survey.badVariable then
    add('bad-variable', firstLine(survey.failure), commands.unset(survey.badVariable))
  elseif survey.failure then
    local code = survey.cudnnPath and 'bad-cudnn-path' or 'no-cudnn'
    add(code, firstLine(survey.failure), getGoodCudnn(report, survey))
  end
end

---@param add cudnnx.AddProblem
---@param report cudnnx.Report
---@param survey cudnnx.Survey
local function chosenCopy(add, report, survey)
  local chosen = report.selected
  if not chosen then
    return
  end
  if chosen.gpuFault then
    add(chosen.cause, chosen.path .. ': ' .. chosen.gpuFault, REPAIRS[chosen.cause](chosen))
  end
  if survey.missingNvrtc then
    local message = 'cuDNN will not find its %s, so it cannot use the engines that it compiles'
    local fix = survey.missingNvrtc == 'libnvrtc.so'
        and commands.exposeNvrtc(chosen.cuda, survey.hiddenNvrtc)
      or commands.installLibrary('cuda-nvrtc', chosen.cuda)
    add('no-nvrtc', message:format(survey.missingNvrtc), fix)
  end
  if chosen.doubt then
    add('doubtful-cudnn', chosen.doubt, getGoodCudnn(report, survey))
  end
  if survey.mixedWith then
    local message = '%s is mixed with a part of another copy: %s'
    local fix = commands.set('CUDNN_PATH', commands.folderOf(survey.mixedWith))
    add('mixed-parts', message:format(chosen.path, survey.mixedWith), fix)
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
      local relink = ('ln -sf %s %s'):format(commands.quote(target), commands.quote(link))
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
---@param survey cudnnx.Survey
local function search(add, report, survey)
  if survey.probeFault then
    local message = 'copies were judged by their files alone: ' .. survey.probeFault
    add('no-probe', message, commands.reinstall())
  end
  if survey.cacheFault then
    local fix = commands.set('CUDNNX_CACHE_DIR', 'off')
    add('no-cache', 'results are not cached: ' .. survey.cacheFault, fix)
  end
  if survey.cutShort then
    local message = ('the search stopped after %d copies'):format(#report.candidates)
    local path = (report.selected or report.candidates[1]).path
    add('too-many-copies', message, commands.set('CUDNN_PATH', path))
  end
end

---@param add cudnnx.AddProblem
---@param report cudnnx.Report
local function modules(add, report)
  local lua = report.lua
  if lua.torchError then
    add('broken-torch', 'nn does not load: ' .. firstLine(lua.torchError), 'luarocks install nn')
  end
  if lua.cutorchError then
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
---@param survey cudnnx.Survey
---@return cudnnx.Problem[]
return function(report, survey)
  local problems = {}
  local function add(code, message, fix)
    problems[#problems + 1] = { code = code, message = message, fix = fix }
  end
  for _, check in ipairs({ loading, chosenCopy, names, driver, search, modules }) do
    check(add, report, survey)
  end
  return problems
end
