-- What a candidate is found to be. The numbers in brackets are upstream reports.
local backend = require 'support.backend'
local discovery = require 'support.discovery'
local entries = require 'cudnnx.entries'
local fakes = require 'support.fakes'
local files = require 'support.files'
local process = require 'support.process'

local has = discovery.assertHas
local machine, home, root
before_each(function()
  machine = discovery.machine()
  home, root = machine.home, machine.root
end)

-- glibc leaks a little when a library fails to load.
local function leaking(variables)
  variables.ASAN_OPTIONS = 'detect_leaks=0'
  return variables
end

local function withBytes(path, offset, bytes)
  local whole = files.read(fakes.install(home .. '/whole', '7.6.5'))
  files.write(path, whole:sub(1, offset) .. bytes .. (bytes == '' and '' or whole:sub(offset + 2)))
end

local function installing(options)
  return function(path)
    files.copy(fakes.install(home .. '/made', '7.6.5', options), path)
  end
end

local BROKEN = {
  ['it is a dangling link'] = function(path)
    files.link('/absent', path)
  end,
  ['it is empty'] = function(path)
    files.write(path, '')
  end,
  ['it is truncated: it ends after 9000 bytes'] = function(path)
    withBytes(path, 9000, '')
  end,
  ['it is a text file'] = function(path)
    files.write(path, 'libcudnn.so.7.6.5\n')
  end,
  ['another architecture: ppc64le'] = function(path)
    withBytes(path, 18, '\21')
  end,
  ['another architecture: a 32-bit one'] = function(path)
    withBytes(path, 4, '\1')
  end,
  ['it is not a regular file'] = function(path)
    process.check({ 'mkfifo', path })
  end,
  ['it cannot be read: Permission denied'] = function(path)
    installing({})(path)
    process.check({ 'chmod', '0', path })
    machine.launcher = discovery.unprivileged()
  end,
  ['it is not cuDNN, but libz.so.1'] = function(path)
    files.copy(fakes.library(home .. '/libz.so.1'), path)
  end,
  ['it has no cudnnGetVersion'] = fakes.library,
  ['libabsent.so.1: cannot open shared object file'] = installing({ needs = 'libabsent.so.1' }),
  ["it crashed while loading (signal 6): the fake's last words"] = installing({ onLoad = 'abort' }),
  ['it crashed while loading (exit code 0)'] = installing({ onLoad = 'exit' }),
}

describe('a broken installation is named and passed over (cudnn.torch 257):', function()
  for reason, make in entries(BROKEN) do
    it(reason, function()
      local path = root .. '/libcudnn.so.7'
      make(path)
      has(machine:refusal():match(path:gsub('%p', '%%%0') .. ' [^\n]*'), reason)
      fakes.install(root .. '/lib', '7.0.5')
      local outcome = machine:load()
      assert.same({ 7005, '' }, { outcome.version, outcome.stderr })
      assert.is_nil(outcome.mapped[path])
    end)
  end

  it('one that hangs, in silence or not', function()
    local silent = fakes.install(root, '7.6.5', { onLoad = 'hang' })
    local noisy = fakes.install(root, '6.0.21', { onLoad = 'flood' })
    local report = machine:doctor({ CUDNNX_PROBE_TIMEOUT = '0.5' })
    has(report.at[silent].reason, 'it hung while loading: no answer in 0.5 s')
    has(report.at[noisy].reason, 'it hung while loading')
  end)
end)

describe('a misnamed installation', function()
  for way, make in entries({ link = files.link, copy = files.copy }) do
    it('is driven as what it is when it is a ' .. way, function()
      local path = make(fakes.install(home .. '/seven', '7.6.5'), root .. '/libcudnn.so.5')
      assert.equal(7605, machine:version())
      has(machine:refusal({ CUDNNX_VERSION = '5' }), 'cuDNN 7.6.5 is excluded')
      local problem = machine:doctor().problem.misnamed
      assert.equal(path .. ' is misnamed: it is cuDNN 7.6.5', problem.message)
      process.check({ 'sh', '-c', problem.fix })
      local cured = machine:doctor()
      assert.same({ '7.6.5' }, { cured.selected.version, cured.problem.misnamed })
    end)
  end

  it('still finds its sub-libraries', function()
    os.rename(fakes.install(root, '9.8.0', { short = true }), root .. '/libcudnn.so.8')
    assert.equal(90800, machine:version())
  end)
end)

describe('the sub-libraries of an installation', function()
  it('are opened off the loader path, and through a lone link (CTranslate2 1826)', function()
    for version, number in entries({ ['8.9.7'] = 8907, ['9.8.0'] = 90800 }) do
      local path = fakes.install(home .. '/' .. version, version)
      local naive = "local ffi = require 'ffi'; ffi.cdef 'size_t cudnnGetVersion(void)'; "
        .. ('held = ffi.load(%q); held.cudnnGetVersion()'):format(path)
      local aborted = machine:run({ '-e', naive })
      assert.equal(134, aborted.code, aborted.output)
      local link = files.link(path, home .. '/lone' .. version .. '/libcudnn.so')
      assert.equal(number, machine:version({ CUDNN_PATH = link }))
    end
  end)

  it('must all be there', function()
    local cases = {
      { '8.9.7', 'cnn_train', 'libcudnn_cnn_train.so.8 is missing from its folder' },
      { '9.8.0', 'graph', 'libcudnn_graph.so.9 is missing from its folder' },
      { '9.8.0', 'precompiled', 'libcudnn_engines_precompiled.so.9 is missing from its folder' },
      { '9.8.0', '^[oca]%l%l$', 'it is a graph-only install' },
    }
    for index, case in ipairs(cases) do
      local path = fakes.install(home .. '/' .. index, case[1], { without = case[2] })
      has(machine:refusal({ CUDNN_PATH = path }), case[3])
    end
  end)

  it('must be whole', function()
    fakes.install(root, '9.8.0', { short = true })
    files.write(root .. '/libcudnn_adv.so.9', '')
    has(machine:refusal(), 'its sub-library libcudnn_adv.so.9 is unusable: it is empty')
  end)

  it('must be what their names say', function()
    fakes.install(root, '9.8.0', { short = true })
    files.copy(fakes.library(home .. '/libz.so.1'), root .. '/libcudnn_heuristic.so.9')
    has(
      machine:refusal(),
      'its sub-library libcudnn_heuristic.so.9 is libz.so.1 under another name'
    )
  end)

  it('need not include what a newer release left in the folder', function()
    fakes.install(root, '9.8.0', { short = true })
    fakes.sublibrary(
      root,
      'engines_tensor_ir',
      '9.29.0',
      { short = true, needs = 'libabsent.so.1' }
    )
    local variables = leaking({})
    assert.equal(90800, machine:version(variables))
    fakes.sublibrary(root, 'graph', '9.8.0', { short = true, opens = { 'engines_tensor_ir' } })
    has(machine:refusal(variables), 'libcudnn_engines_tensor_ir.so.9 cannot be loaded')
  end)

  it('must be of one version, by name or once loaded (pytorch 104591)', function()
    local named = fakes.install(home .. '/named', '8.9.7', { without = 'cnn_train' })
    local stranger = fakes.sublibrary(home .. '/named', 'cnn_train', '8.0.5')
    local message = machine:refusal({ CUDNN_PATH = named })
    has(message, ('its sub-libraries are of different versions: %s and %s'):format(named, stranger))
    fakes.install(root, '9.8.0', { short = true })
    fakes.sublibrary(root, 'cnn', '9.1.0', { short = true })
    has(machine:refusal(), 'its sub-libraries are of different versions')
  end)

  it('have what they need, or it is named (tensorflow 62194)', function()
    fakes.install(root, '8.9.7')
    fakes.sublibrary(root, 'cnn_infer', '8.9.7', { needs = 'libnvrtc-absent.so' })
    local message = machine:refusal()
    has(message, 'libcudnn_cnn_infer.so.8.9.7 cannot be loaded: libnvrtc-absent.so: cannot open')
    fakes.library(root .. '/libnvrtc-absent.so')
    -- The first try fails here too.
    assert.equal(8907, machine:version(leaking({})))
  end)

  it('are its own when another installation is on the loader path', function()
    fakes.install(home .. '/old', '8.0.5')
    local path = fakes.install(root, '8.9.7')
    local outcome = machine:load({ CUDNN_PATH = path, LD_LIBRARY_PATH = home .. '/old' })
    assert.equal(8907, outcome.version)
    assert.is_nil(outcome.mapped[home .. '/old/libcudnn_ops_infer.so.8.0.5'])
  end)

  it('are not mixed with one that is already in the process', function()
    fakes.install(home .. '/other', '9.1.0')
    local part = home .. '/other/libcudnn_graph.so.9.1.0'
    fakes.install(root, '9.8.0')
    has(
      machine:refusal({}, discovery.preload(part)),
      'mixed with a sub-library of another installation: ' .. part
    )
    assert.equal(90100, machine:version({ CUDNNX_SEARCH_PATH = false }, discovery.preload(part)))
  end)

  it('come from no fixed list (onnxruntime 28787)', function()
    fakes.install(root, '9.23.0')
    fakes.sublibrary(root, 'engines_unheard_of', '9.23.0', { log = home .. '/log' })
    assert.equal(92300, machine:version())
    assert.is_true(files.exists(home .. '/log'))
  end)

  it("are not made up with another installation's (pytorch 185512)", function()
    fakes.install(root, '9.20.0')
    fakes.sublibrary(root, 'graph', '9.20.0', { opens = { 'engines_tensor_ir' } })
    local stranger = fakes.sublibrary(home .. '/system', 'engines_tensor_ir', '9.22.0')
    assert.equal(92000, machine:version(discovery.gpus('9.0')))
    has(machine:refusal(discovery.gpus('9.0', { LD_LIBRARY_PATH = home .. '/system' })), stranger)
    has(
      machine:doctor({ LD_LIBRARY_PATH = home .. '/system' }).problem['foreign-part'].message,
      stranger
    )
  end)
end)

describe('a sub-library that links the driver, as in 9.27 and 9.28,', function()
  local CONVOLVE = {
    after = [[
      local x = result.tensor({ { { 3 } } }, { device = 'cpu' })
      local ran, y = pcall(result.conv.forward, x, x)
      outcome.answer = ran and y:totable()[1][1][1] or y
    ]],
  }

  local function install(imports)
    fakes.install(root, '9.27.0', { short = true })
    local options = { short = true, needs = 'libcuda.so.1', imports = imports }
    fakes.sublibrary(root, 'engines_runtime_compiled', '9.27.0', options)
  end

  it('does not keep a machine without a driver from its CPU', function()
    discovery.skipOnRealDriver()
    install()
    local variables = leaking({ LD_LIBRARY_PATH = false })
    local outcome = machine:load(variables, CONVOLVE)
    assert.same({ 92700, 9 }, { outcome.version, outcome.answer })
    assert.equal(0, machine:doctor(variables).code)
  end)

  it('is content with a driver that is in the process and on no path', function()
    install()
    local variables = leaking(discovery.gpus('9.0', { LD_LIBRARY_PATH = false }))
    local held = discovery.preload(discovery.driver .. '/libcuda.so.1')
    assert.equal(92700, machine:version(variables, held))
  end)

  it('leaves the blame with a driver that is too old', function()
    install('cuNext')
    local old = leaking(discovery.gpus('8.0', { SIM_DRIVER_VERSION = 11080 }))
    has(machine:refusal(old), 'needs driver 525')
    local answer = machine:load(leaking(discovery.gpus('9.0')), CONVOLVE).answer
    has(answer, 'undefined symbol: cuNext')
    has(answer, 'it needs a newer NVIDIA driver')
  end)

  it('is still refused for a function of cuDNN that is absent', function()
    install('cudnnX')
    has(machine:refusal(leaking({})), 'its sub-libraries may be of different versions')
  end)
end)

describe('without the probe', function()
  it('installations are judged by their files, and the doctor says so', function()
    files.copy(backend.build .. '/lib/cudnnx/core.so', home .. '/lib/cudnnx/core.so')
    local variables = { LUA_CPATH = home .. '/lib/?.so;' .. package.cpath }
    fakes.install(root, '9.8.0', { without = 'cnn' })
    fakes.install(root, '8.9.7', { short = true })
    fakes.install(root, '10.0.0')
    assert.equal(8907, machine:version(variables))
    has(machine:doctor(variables).problem['no-probe'].message, 'cudnnx-probe cannot be run')
  end)
end)
