-- The hardware and the versions that a run's figures belong to.
local child = require 'frame.child'
local json = require 'frame.json'
local places = require 'frame.places'

local function processor()
  local name, count = nil, 0
  for line in io.lines('/proc/cpuinfo') do
    name = name or line:match('^model name%s*: (.*)')
    count = count + (line:match('^processor') and 1 or 0)
  end
  return ('%s, %d threads'):format(name or jit.arch, count)
end

---@param variables table for the doctor, which runs in a child so that this process loads nothing
return function(variables)
  local lua, paths = places.lua()
  local function command(...)
    return (child.run({ lua, places.root .. '/bin/cudnnx', ... }, places.merged(paths, variables)))
  end
  local doctor = json.decode(command('doctor', '--json')) or {}
  local gpu, selected = doctor.gpus and doctor.gpus[1], doctor.selected
  return {
    cpu = processor(),
    gpu = gpu and gpu.name,
    cudnn = selected and ('%s (%s)'):format(selected.version, selected.path),
    nvrtc = doctor.nvrtc and doctor.nvrtc.selected and doctor.nvrtc.selected.path,
    gpus = doctor.gpus,
    driver = doctor.driver,
    system = child.run({ 'uname', '-srm' }):match('[^\n]*'),
    lua = jit.version,
    cudnnx = command('--version'):match('[^\n]*'),
  }
end
