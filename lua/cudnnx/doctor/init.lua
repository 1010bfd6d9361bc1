-- What `require 'cudnnx'` would find, and what is wrong. It works when nothing else does, so it
-- takes none of cudnnx's other modules for granted.
local problems = require 'cudnnx.doctor.problems'

local doctor = {}

---@class cudnnx.Candidate
---@field path string resolved
---@field source string the variable or the kind of install that led to it
---@field version string?
---@field cuda string? the CUDA release that it was built for
---@field usable boolean
---@field selected boolean
---@field reason string why it was or was not taken
---@field misnamed string? a path to it whose name gives another version
---@field warning string? why it is a last resort
---@field gpuError string? why it cannot do GPU work
---@field cause 'unreadable'|'no-cublas'|'graph-only'|'foreign-part'? if it can be repaired
---@field foreignSublibrary string? the file behind 'foreign-part'
---@field foundAs string[] every path that led to it

---@class cudnnx.ToolkitCandidate
---@field path string resolved
---@field source string
---@field version string? its CUDA release
---@field usable boolean
---@field selected boolean
---@field reason string? why it cannot be used
---@field mixed boolean it would be usable if its variable named it
---@field target string? what NVRTC compiles for, such as sm_90 or compute_75

---The search for NVRTC or for cuBLAS.
---@class cudnnx.Toolkit
---@field selected cudnnx.ToolkitCandidate?
---@field candidates cudnnx.ToolkitCandidate[]
---@field disabled boolean? its variable is none
---@field named string? the path that its variable names
---@field installed boolean? whether there is a usable one once that variable is unset
---@field wanted string? the CUDA release to install

---@class cudnnx.Driver
---@field state 'ready'|'absent'|'stub'|'no-gpu'|'hidden'|'broken'|'unknown'
---@field path string?
---@field version string? the newest CUDA release that it serves
---@field reason string? why it is not ready
---@field stub boolean?
---@field alternative string? a driver that this one hides

---@class cudnnx.LuaFacts
---@field interpreter string
---@field torch boolean
---@field torchError string?
---@field nnModule string?
---@field cutorch boolean
---@field cutorchError string?
---@field cutorchModule string? the file that `require 'cutorch'` finds
---@field cutorchModuleIsOurs boolean
---@field cudnnModule string? the file that `require 'cudnn'` finds
---@field cudnnModuleIsOurs boolean

---@class cudnnx.Report
---@field ok boolean whether `require 'cudnnx'` succeeds
---@field device 'auto'|'gpu'|'cpu'
---@field selected cudnnx.Candidate?
---@field candidates cudnnx.Candidate[]
---@field nvrtc cudnnx.Toolkit
---@field cublas cudnnx.Toolkit
---@field driver cudnnx.Driver
---@field gpus {name: string, capability: string, memory: number}[]
---@field searched {folder: string, source: string, skipped: string?}[]
---@field lua cudnnx.LuaFacts
---@field problems cudnnx.Problem[]

---What the native module found: some of a report, and the errors behind its problems.
---@class cudnnx.Discovery
---@field device 'auto'|'gpu'|'cpu'?
---@field candidates cudnnx.Candidate[]?
---@field nvrtc cudnnx.Toolkit?
---@field cublas cudnnx.Toolkit?
---@field driver cudnnx.Driver?
---@field gpus table[]?
---@field searched table[]?
---@field failure string? the error that loading would raise
---@field badVariable string?
---@field coreError string?
---@field probeError string?
---@field cacheError string?
---@field cudnnPath string?
---@field closedFolder string? one below CUDNN_PATH that may not be entered
---@field obstacles string[]? the variables that keep the search from a good installation
---@field installed boolean? whether there is a good installation once they are unset
---@field missingNvrtc string? the name by which the chosen installation asks for NVRTC in vain
---@field hiddenNvrtc string? where that NVRTC is
---@field mixedWith string? another installation's sub-library in the process
---@field cutShort boolean?

---@param name string
---@return string? path
---@return string? source
local function findModule(name)
  for template in package.path:gmatch('[^;]+') do
    local path = template:gsub('%?', name)
    local file = io.open(path, 'rb')
    if file then
      local source = file:read('*a')
      file:close()
      return path, source
    end
  end
end

---As pcall, but Ctrl-C is no finding.
---@return boolean ok
---@return any result
local function attempt(...)
  local ok, result = pcall(...)
  if not ok and tostring(result):find('interrupted!', 1, true) then
    error(result, 0)
  end
  return ok, result
end

---@return cudnnx.LuaFacts
local function luaFacts()
  local loads, environment = attempt(require, 'cudnnx.environment')
  environment = loads and environment or {}
  local path, source = findModule('cudnn')
  local torch = environment.torch ~= nil
  -- Ours is never loaded here, since that would add its classes to the asking program.
  local known, which = attempt(require, 'cudnnx.which_cutorch')
  local isOurs, cutorchError = known and select(2, which.find()), environment.cutorchError
  if isOurs then
    local fits, why = attempt(require, 'cudnnx.cutorch.version')
    cutorchError = not fits and tostring(why) or nil
  end
  return {
    interpreter = jit and jit.version or _VERSION,
    torch = torch,
    torchError = not torch and findModule('nn') and environment.torchError or nil,
    nnModule = findModule('nn'),
    cutorch = environment.cutorch ~= nil or isOurs and package.loaded.cutorch ~= nil,
    cutorchError = findModule('cutorch') and cutorchError or nil,
    cutorchModule = findModule('cutorch'),
    cutorchModuleIsOurs = isOurs,
    cudnnModule = path,
    cudnnModuleIsOurs = source ~= nil and source:find('cudnnx', 1, true) ~= nil,
  }
end

---@return cudnnx.Discovery
local function discover()
  local loaded = package.loaded['cudnnx.core']
  local ok, result = attempt(function()
    return require('cudnnx.core').discover()
  end)
  if ok then
    return result
  end
  package.loaded['cudnnx.core'] = loaded -- so that the next try gives the reason again
  return { coreError = tostring(result) }
end

---Raises only on Ctrl-C, loads no cuDNN and does not initialise CUDA itself.
---@return cudnnx.Report
function doctor.report()
  local lua = luaFacts() -- first, as in a load: cutorch's CUDA bears on the choice
  local found = discover()
  ---@type cudnnx.Report
  local report = {
    ok = not (found.failure or found.coreError),
    device = found.device or 'auto',
    candidates = found.candidates or {},
    nvrtc = found.nvrtc or { candidates = {} },
    cublas = found.cublas or { candidates = {} },
    driver = found.driver or { state = 'unknown', reason = 'it was not asked' },
    gpus = found.gpus or {},
    searched = found.searched or {},
    lua = lua,
    problems = {},
  }
  for _, search in ipairs({ report, report.nvrtc, report.cublas }) do
    for _, candidate in ipairs(search.candidates) do
      search.selected = candidate.selected and candidate or search.selected
    end
  end
  report.problems = problems(report, found)
  return report
end

return doctor
