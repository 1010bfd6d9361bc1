-- Command lines for a user to paste. They are only ever printed.
local commands = {}

commands.windows = package.config:sub(1, 1) == '\\'

---@param word string
---@return string
function commands.quote(word)
  if word:match('^[%w_/.:+-]+$') then
    return word
  end
  return commands.windows and '"' .. word .. '"' or "'" .. word:gsub("'", [['\'']]) .. "'"
end

---@param name string
---@param value string
---@return string
function commands.set(name, value)
  if commands.windows then
    return ('set "%s=%s"'):format(name, value)
  end
  return ('export %s=%s'):format(name, commands.quote(value))
end

---@param name string
---@return string
function commands.unset(name)
  return commands.windows and ('set %s='):format(name) or 'unset ' .. name
end

---One command after another. Those that are nil are left out.
---@param ... string?
---@return string
function commands.chain(...)
  local steps = {}
  for index = 1, select('#', ...) do
    steps[#steps + 1] = select(index, ...)
  end
  return table.concat(steps, ' && ')
end

---@param path string
---@return boolean
function commands.exists(path)
  local file = io.open(path, 'rb')
  return file ~= nil and file:close() == true
end

---@param path string
---@return string
function commands.folderOf(path)
  return path:match('^(.*)[/\\]') or '.'
end

---The first of these programs that is on PATH.
---@param ... string
---@return string? name
---@return string? folder
local function which(...)
  for _, name in ipairs({ ... }) do
    for folder in (os.getenv('PATH') or ''):gmatch(commands.windows and '[^;]+' or '[^:]+') do
      if commands.exists(folder .. '/' .. name .. (commands.windows and '.exe' or '')) then
        return name, folder
      end
    end
  end
end

---@param command string
---@return string
function commands.asRoot(command)
  if commands.windows then
    return command .. ' & rem in a prompt that runs as administrator'
  end
  local EACCES = 13 -- Red Hat's sudo may be run, but not read
  local sudo = which('sudo') or select(3, io.open('/usr/bin/sudo')) == EACCES
  return sudo and 'sudo ' .. command or command
end

---A command that changes a folder, as root if this user may not.
---@param folder string
---@param command string
---@return string
function commands.changing(folder, command)
  local core = package.loaded['cudnnx.core']
  local protected = type(core) == 'table' and core.folderIsProtected(folder)
  return protected and commands.asRoot(command) or command
end

---@param from string
---@param to string in the same folder
---@return string
function commands.move(from, to)
  local program = commands.windows and 'move /-Y' or 'mv -i'
  local command = ('%s %s %s'):format(program, commands.quote(from), commands.quote(to))
  return commands.changing(commands.folderOf(from), command)
end

---@param target string
---@param link string
---@return string
function commands.link(target, link)
  local command = ('ln -sf %s %s'):format(commands.quote(target), commands.quote(link))
  return commands.changing(commands.folderOf(link), command)
end

---@return string
function commands.reinstall()
  return (which('luarocks') and 'luarocks make' or 'make install') .. '   # in the cudnnx checkout'
end

---The LuaRocks that manages a module's file. Torch has its own, which alone knows Torch's rocks.
---@param path string
---@return string? command
---@return string? tree
local function luarocksFor(path)
  local tree = path:match('^(.*)/share/lua/5%.%d/')
  local own = tree and tree .. '/bin/luarocks'
  local program = own and (commands.exists(own) and own or which('luarocks'))
  return program and ('%s --tree=%s'):format(commands.quote(program), commands.quote(tree)), tree
end

---@param rock string
---@param beside string a module of the tree to install it in
---@return string
function commands.installRock(rock, beside)
  local command = (luarocksFor(beside) or 'luarocks') .. ' install ' .. rock
  return commands.changing(commands.folderOf(beside), command)
end

---@param beside string a module of the tree to install them in
---@return string
function commands.installBoth(beside)
  local luarocks = commands.quote(luarocksFor(beside) or 'luarocks')
  return ('make install LUAROCKS=%s   # in the cudnnx checkout'):format(luarocks)
end

---@param beside string a module of the tree to install it in
---@return string
function commands.installCutorch(beside)
  local luarocks = luarocksFor(beside) or 'luarocks'
  return ('cd compat && %s make   # in the cudnnx checkout'):format(luarocks)
end

---Takes a module off Lua's path: through LuaRocks if it is a rock's, and else by renaming its file.
---@param rock string
---@param path string
---@return string
function commands.removeModule(rock, path)
  local luarocks, tree = luarocksFor(path)
  for _, rocks in ipairs(luarocks and { 'rocks', 'rocks-5.1', 'rocks-5.2' } or {}) do
    if commands.exists(('%s/lib/luarocks/%s/%s'):format(tree, rocks, rock)) then
      return commands.changing(commands.folderOf(path), luarocks .. ' remove --force ' .. rock)
    end
  end
  return commands.move(path, path .. '.old')
end

local LOADER_PATH = commands.windows and 'PATH' or 'LD_LIBRARY_PATH'
local SEPARATOR = commands.windows and ';' or ':'

---@param folder string
---@return string
function commands.prependFolder(folder)
  local rest = os.getenv(LOADER_PATH) or ''
  return commands.set(LOADER_PATH, rest == '' and folder or folder .. SEPARATOR .. rest)
end

---Takes the folders that hold a file of this name off the loader path, and keeps the others.
---@param name string
---@param upTo string? a folder that stays, with all after it
---@return string? command nil if there is no such folder
function commands.dropFolders(name, upTo)
  local kept, dropped, done = {}, false, false
  for folder in (os.getenv(LOADER_PATH) or ''):gmatch('[^' .. SEPARATOR .. ']+') do
    done = done or folder:gsub('[/\\]+$', '') == upTo
    if not done and commands.exists(folder .. '/' .. name) then
      dropped = true
    else
      kept[#kept + 1] = folder
    end
  end
  if dropped then
    return kept[1] and commands.set(LOADER_PATH, table.concat(kept, SEPARATOR))
      or commands.unset(LOADER_PATH)
  end
end

---@param package string
---@return string
local function conda(package)
  local program = which('conda', 'mamba', 'micromamba')
  local command = ('%s install -c conda-forge %s'):format(program or 'conda', package)
  return program and command or command .. '   # no wheel is so old: install Miniforge first'
end

---A distribution's Python refuses to install anything unless told twice (PEP 668). NVIDIA's wheels
---hold no Python, so in the user's folder they break nothing.
---@param words string
---@return string
local function pip(words)
  local program, folder = which('pip', 'pip3')
  if not program then
    local python = which('python3', 'python')
    local fetch = which('apt-get') and commands.asRoot('apt-get install python3-pip')
      or (python or 'python3') .. ' -m ensurepip --user'
    local command = (python or 'python3') .. ' -m pip install --user ' .. words
    return commands.chain(fetch, commands.set('PIP_BREAK_SYSTEM_PACKAGES', '1'), command)
  end
  for minor = 8, 30 do
    if commands.exists(('%s/../lib/python3.%d/EXTERNALLY-MANAGED'):format(folder, minor)) then
      return program .. ' install --user --break-system-packages ' .. words
    end
  end
  return program .. ' install ' .. words
end

---@param version string?
---@return integer?
local function majorOf(version)
  return tonumber((version or ''):match('^%d+')) --[[@as integer?]]
end

---pip leaves a damaged wheel alone if it is the newest.
---@param candidates (cudnnx.Candidate|cudnnx.ToolkitCandidate)[]
---@return string
local function forceOption(candidates)
  for _, candidate in ipairs(candidates) do
    if not candidate.usable and candidate.path:match('[/\\]nvidia[/\\]cu') then
      return '--force-reinstall '
    end
  end
  return ''
end

---The package that suits the report's driver and its oldest GPU.
---@param report cudnnx.Report
---@return string
function commands.installCudnn(report)
  local cuda, oldest = majorOf(report.driver.version) or 12, math.huge
  for _, gpu in ipairs(report.gpus) do
    oldest = math.min(oldest, tonumber(gpu.capability) or oldest)
  end
  if cuda < 11 or oldest < 3.5 then
    return conda('cudnn=7.6')
  end
  local wheel = 'nvidia-cudnn-cu' .. ((cuda < 12 or oldest < 5) and 11 or 12)
  local limit = oldest < 5 and '<8.7' or oldest < 7.5 and '<9.11' or ''
  return pip('--upgrade ' .. forceOption(report.candidates) .. commands.quote(wheel .. limit))
end

---NVIDIA's wheels begin with CUDA 11.2's NVRTC, and lost their suffix with CUDA 13.
---@param report cudnnx.Report
---@param library 'cublas'|'nvrtc'
---@param cuda string the release, such as '12.2'
---@return string
function commands.installLibrary(report, library, cuda)
  local major = majorOf(cuda) or 12
  if major < 11 or library == 'nvrtc' and (cuda == '11.0' or cuda == '11.1') then
    return conda('cudatoolkit=' .. cuda)
  end
  local wheel = major < 13 and 'nvidia-%s-cu%d' or 'nvidia-%s==%d.*'
  wheel = wheel:format(library == 'nvrtc' and 'cuda-nvrtc' or library, major)
  return pip(forceOption(report[library].candidates) .. commands.quote(wheel))
end

---For the releases that ask for NVRTC by its plain name, which only the loader path can answer.
---@param cuda string
---@param nvrtc string? where it is, if it is installed
---@return string
function commands.exposeNvrtc(cuda, nvrtc)
  if not nvrtc then
    local path = 'export LD_LIBRARY_PATH="$CONDA_PREFIX/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'
    return commands.chain(path, conda('cudatoolkit=' .. cuda))
  end
  -- In a folder of the user's: its own may be closed, or give that name to another release.
  local folder = ('%s/.local/lib/%s.d'):format(os.getenv('HOME') or '', nvrtc:match('[^/]*$'))
  local link = commands.link(nvrtc, folder .. '/libnvrtc.so')
  return commands.chain('mkdir -p ' .. commands.quote(folder), link, commands.prependFolder(folder))
end

return commands
