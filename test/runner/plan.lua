-- Decides which spec files run on which backends.
local backend = require 'support.backend'
local files = require 'support.files'
local process = require 'support.process'
local skip = require 'support.skip'

local plan = {}

local EXTRAS = { [''] = true, ['+torch'] = true, ['+faults'] = true, ['+nonvrtc'] = true }

local function identify(name, options)
  return process.script(backend.root .. '/test/runner/identify.lua', {
    backend = name,
    env = { CUDNNX_CACHE_DIR = options.scratch .. '/cache' },
  })
end

-- Torch changes only the Lua layer, so it runs on the CPU and the oldest and newest cuDNN.
local function everyLabel(report, options)
  local labels = { 'once', 'cpu', 'sim5', 'sim6', 'sim7', 'sim8', 'sim9' }
  for _, folder in ipairs(files.list(backend.build .. '/sim')) do
    labels[#labels + 1] = folder:match('^real%-.+')
  end
  if not labels[#labels]:match('^real') then
    report:skip('the simulator over real descriptors needs real cuDNNs, which .ci/run installs')
  end
  for _, name in ipairs({ 'cpu', 'sim5', 'sim9' }) do
    labels[#labels + 1] = name .. '+torch'
  end
  report:skip('the install and bundle specs rebuild everything: `make test-slow` runs them')
  report:skip('the fault sweeps and the long runs take minutes: `make test-faults` runs them')
  if identify('gpu', options).code == 0 then
    labels[#labels + 1] = 'gpu'
    labels[#labels + 1] = 'gpu+torch'
  else
    report:skip('the specs on real hardware need a usable GPU')
  end
  return labels
end

-- A spec's folders say where it belongs: once/, slow/, faults/, sim/, torch/, or else everywhere.
-- Those in kernels/ and cutorch/ do not depend on cuDNN, and each simulated GPU compiles anew.
local function applies(file, name, extra)
  local function within(folder)
    return (file:match('/spec(/.*)') or file):find('/' .. folder .. '/', 1, true) ~= nil
  end
  local isOtherCudnn = backend.simulator(name) ~= nil and name ~= 'sim9'
  return within('once') == (name == 'once')
    and within('slow') == (name == 'slow')
    and within('faults') == (extra == '+faults')
    and (extra ~= '+nonvrtc' or not within('simulator'))
    and not (isOtherCudnn and (within('kernels') or within('cutorch')))
    and (extra == '+torch' or not within('torch'))
    and (backend.simulator(name) ~= nil or not within('sim'))
end

local function specFiles(paths)
  local found = {}
  for _, path in ipairs(paths[1] and paths or { backend.root .. '/test/spec' }) do
    assert(files.exists(path), path .. ' does not exist')
    files.find(files.absolute(path), '_spec%.lua$', found)
  end
  return found
end

-- Prints what a backend resolves to. A GPU that cannot be used fails once, not in every spec.
local function introduce(name, report, options)
  if name == 'cpu' then
    report:say('cpu:\n    the CPU engine: no cuDNN, driver or GPU')
  elseif name ~= 'none' then
    local result = identify(name, options)
    if name == 'gpu' and result.code ~= 0 then
      report:fail('[gpu] no GPU can be used', result.output)
      return false
    end
    report:say('%s:', name)
    report:indented(result.output)
  end
  return true
end

-- Returns the jobs, and records in the report what cannot run.
function plan.make(report, options)
  local jobs, usable, specs = {}, {}, specFiles(options.paths)
  local function add(job)
    if job.torch and not backend.torchPrefix then
      return report:skip(skip.NO_TORCH)
    end
    if usable[job.backend] == nil then
      usable[job.backend] = introduce(job.backend, report, options)
    end
    jobs[#jobs + 1] = usable[job.backend] and job or nil
  end
  for _, label in ipairs(options.labels or everyLabel(report, options)) do
    local name, extra = label:match('^([^+]*)(.*)$')
    assert(EXTRAS[extra], 'no backend is called ' .. label)
    local torch, under = extra == '+torch', (name == 'once' or name == 'slow') and 'none' or name
    for _, file in ipairs(specs) do
      if applies(file, name, extra) then
        add({ backend = under, torch = torch, label = label, file = file })
      end
    end
  end
  return jobs
end

return plan
