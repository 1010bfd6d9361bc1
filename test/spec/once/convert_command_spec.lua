local backend = require 'support.backend'
local files = require 'support.files'
local process = require 'support.process'
local skip = require 'support.skip'

-- No cuDNN can be found here, and none is needed.
local function convert(folder, ...)
  local env = { CUDNNX_SEARCH_PATH = folder, CUDNNX_DEVICE = 'gpu' }
  return process.cudnnx({ 'convert', ... }, { torch = true, cwd = folder, env = env })
end

local function underTorch(folder, source)
  local result = process.lua(source, { torch = true, backend = 'cpu', cwd = folder })
  assert.equal(0, result.code, result.output)
end

-- A new folder with in.t7, which holds the value of this expression as a GPU would have saved it.
local function folderWith(expression, format)
  local folder = files.tempDir()
  local source = [[
    require 'cudnn'
    torch.setdefaulttensortype('torch.FloatTensor')
    require('support.files').write('in.t7', require('support.networks').savedOnGpu(%s, '%s'))]]
  underTorch(folder, source:format(expression, format or 'binary'))
  return folder
end

describe('cudnnx convert', function()
  it('starts a CPU engine that works and closes cleanly, whatever the variables say', function()
    local source =
      "require('cudnnx.core').useCpu() print(require('cudnnx').tensor({ 2 }):totable()[1])"
    local env = { CUDNNX_SEARCH_PATH = files.tempDir(), CUDNNX_DEVICE = 'gpu' }
    local result = process.lua(source, { env = env })
    assert.same({ 0, '2\n' }, { result.code, result.output })
  end)

  it('needs two files, and options that it knows', function()
    for _, args in ipairs({ { 'a' }, { 'a', 'b', '--force' }, { 'a', 'b', '--require' } }) do
      assert.equal(2, process.cudnnx({ 'convert', unpack(args) }).code)
    end
  end)

  it('leaves nothing behind when a signal ends it while it writes', function()
    local folder = files.tempDir()
    files.write(folder .. '/out.t7', 'old')
    for _, signal in ipairs({ 1, 2, 15 }) do
      local source = [[
        require('cudnnx.core').replaceFile('out.t7', 'out.t7', function(temporary)
          assert(io.open(temporary)):close()
          io.popen('kill -%d $PPID'):close()
        end)]]
      assert.equal(128 + signal, process.lua(source:format(signal), { cwd = folder }).code)
      assert.same({ 'out.t7' }, files.list(folder))
      assert.equal('old', files.read(folder .. '/out.t7'))
    end
  end)

  it('says that it needs Torch', function()
    local result = process.cudnnx({ 'convert', files.write(os.tmpname(), 'x'), 'out.t7' })
    assert.equal(1, result.code)
    assert.matches('needs Torch', result.stderr)
  end)
end)

skip.describeIf(backend.torchPrefix, skip.NO_TORCH, describe)(
  'under Torch, cudnnx convert',
  function()
    for _, format in ipairs({ 'binary', 'ascii' }) do
      it('writes a checkpoint that nn alone can run, in ' .. format, function()
        local folder = folderWith(
          [[(function()
        local convolution = cudnn.SpatialConvolution(2, 2, 1, 1, 1, 1, 0, 0, 2)
        convolution.weight:copy(torch.Tensor({2, -3}))
        convolution.bias:fill(1)
        local model = nn.Sequential():add(convolution):add(cudnn.ReLU()):double()
        return {epoch = 7, model = model, loss = cudnn.SpatialCrossEntropyCriterion()}
      end)()]],
          format
        )
        assert.equal('', convert(folder, 'in.t7', 'in.t7').output)
        assert.same({ 'in.t7' }, files.list(folder))
        underTorch(
          folder,
          ([[
        require 'nn'
        local saved = torch.load('in.t7', '%s')
        local output = saved.model:forward(torch.FloatTensor(2, 1, 1):fill(2)):view(2)
        local loss = saved.loss:forward(torch.FloatTensor(1, 2, 1, 1):zero(), torch.ones(1, 1, 1))
        assert(math.abs(loss - math.log(2)) < 1e-6)
        assert(saved.epoch == 7 and output[1] == 5 and output[2] == 0)]]):format(format)
        )
      end)
    end

    it('keeps every object, integers, sharing, and modules wherever they are held', function()
      local folder = files.tempDir()
      underTorch(
        folder,
        [[
        require 'cudnn'
        local model = nn.Sequential():add(cudnn.SpatialConvolution(2, 2, 1, 1, 1, 1, 0, 0, 2))
        local flat, hidden, key = model:getParameters(), cudnn.ReLU(), cudnn.Tanh()
        model:get(1).ids, model.extra = torch.LongTensor({ 20000001 }), { hidden }
        local float = cudnn.Sigmoid():float()
        float.exact = torch.DoubleTensor({ 20000001 })
        local file = torch.DiskFile('in.t7', 'w'):binary()
        file:longSize(4)
        file:writeObject({ model = model, [key] = 'key', float = float })
        file:writeObject(nil)
        file:writeObject({ storage = flat:storage(), losses = torch.DoubleTensor({ 0.1 }) })
        file:writeObject(function() return hidden, flat end)
        file:close()]]
      )
      assert.equal('', convert(folder, 'in.t7', 'out.t7').output)
      underTorch(
        folder,
        [[
        require 'nn'
        local file = torch.DiskFile('out.t7', 'r'):binary()
        local first, second, third = file:readObject(), file:readObject(), file:readObject()
        local hidden, flat = file:readObject()()
        assert(second == nil and third.losses[1] == 0.1 and first.float.exact[1] == 20000001)
        assert(torch.type(hidden) == 'nn.ReLU' and first.model.extra[1] == hidden)
        for key, value in pairs(first) do
          assert((value == 'key') == (torch.type(key) == 'nn.Tanh'))
        end
        local ids = first.model:get(1).ids
        assert(ids:type() == 'torch.LongTensor' and ids[1] == 20000001)
        third.storage:fill(3)
        assert(flat[1] == 3)
        assert(first.model:forward(torch.FloatTensor(2, 1, 1):fill(2)):sum() == 18)]]
      )
    end)

    it('writes a double checkpoint from which training resumes', function()
      local folder = files.tempDir()
      underTorch(
        folder,
        [[
        require 'nn'
        local model, states = nn.Linear(2, 1), {}
        local flat = model:getParameters():fill(1)
        for _, name in ipairs({ 'sgd', 'adam', 'adagrad', 'adadelta', 'rmsprop', 'rprop' }) do
          states[name] = { momentum = 0.5 }
          require('optim')[name](function(x) return 0, x:clone() end, flat:clone(), states[name])
        end
        torch.save('in.t7', { model = model, states = states, mean = torch.ones(3) / 10 })]]
      )
      assert.equal('', convert(folder, 'in.t7', 'out.t7').output)
      underTorch(
        folder,
        [[
        require 'nn'
        local function resumed(saved, name)
          local flat = saved.model:getParameters()
          require('optim')[name](function(x) return 0, x:clone() end, flat, saved.states[name])
          return flat[1]
        end
        for name in pairs(torch.load('in.t7').states) do
          local before, after = torch.load('in.t7'), torch.load('out.t7')
          assert(math.abs(resumed(before, name) - resumed(after, name)) < 1e-6, name)
          assert(after.mean[1] == 0.1)
        end]]
      )
    end)

    it('says so when a half has two readings, and only then', function()
      local folder = folderWith('{ cudnn.ReLU(), torch.Tensor({ 35 }):half() }', 'ascii')
      assert.matches('read as 0.32495.*it is 35', convert(folder, 'in.t7', 'out.t7').stderr)
      local decided = '{ cudnn.ReLU(), torch.Tensor({ 35 }):half(), torch.Tensor({ 0.5 }):half() }'
      assert.equal('', convert(folderWith(decided, 'ascii'), 'in.t7', 'out.t7').output)
    end)

    it("keeps the output's permissions, and gives a new one the input's", function()
      local folder = folderWith('cudnn.ReLU()')
      files.write(folder .. '/old.t7', 'old')
      files.link('old.t7', folder .. '/link.t7')
      process.check({ 'sh', '-c', 'chmod 440 in.t7; chmod 664 old.t7' }, { cwd = folder })
      assert.equal('', convert(folder, 'in.t7', 'new.t7').output)
      assert.equal('', convert(folder, 'in.t7', 'link.t7').output)
      local modes = process.check({ 'stat', '-c', '%a', 'new.t7', 'old.t7' }, { cwd = folder })
      assert.equal('440\n664\n', modes)
      assert.matches('nn.ReLU', files.read(folder .. '/old.t7'), 1, true)
    end)

    it("asks for the user's classes, and before it drops a function", function()
      local folder = files.tempDir()
      files.write(folder .. '/mine.lua', "torch.class('nn.Mine', 'nn.Identity')")
      files.write(folder .. '/lib/yours.lua', "torch.class('nn.Yours', 'nn.Abs')")
      underTorch(
        folder,
        [[
        require 'cudnn' dofile 'mine.lua' dofile 'lib/yours.lua'
        local model = nn.Sequential():add(nn.Mine()):add(nn.Yours()):add(cudnn.Tanh())
        local bytes = torch.serialize({ model = model, prepare = function() end })
        require('support.files').write('in.t7', (bytes:gsub('\27LJ.', '\27LJ\0')))]]
      )
      local args = { 'in.t7', 'out.t7' }
      for _, case in ipairs({
        { 'class nn.Mine.*%-%-require', '--require', 'mine' },
        { 'class nn.Yours.*%-%-require', '--require', 'lib/yours.lua' },
        { 'cannot read: prepare. Give %-%-drop%-functions', '--drop-functions' },
      }) do
        assert.matches(case[1], convert(folder, unpack(args)).stderr)
        assert.is_false(files.exists(folder .. '/out.t7'))
        args[#args + 1], args[#args + 2] = case[2], case[3]
      end
      assert.equal('cudnnx: left out the functions prepare\n', convert(folder, unpack(args)).stderr)
      underTorch(
        folder,
        [[
        require 'nn' dofile 'mine.lua' dofile 'lib/yours.lua'
        local saved = torch.load('out.t7')
        local output = saved.model:forward(torch.FloatTensor({ -1 }))
        assert(saved.prepare == nil and math.abs(output[1] - math.tanh(1)) < 1e-6)]]
      )
    end)

    it('fails clearly, and leaves the old output as it was', function()
      local folder = folderWith('{ cudnn.Tanh(), torch.ones(3000) }')
      local whole = files.read(folder .. '/in.t7')
      files.write(folder .. '/out.t7', 'old')
      files.write(folder .. '/cut.t7', whole:sub(1, #whole / 2))
      files.write(folder .. '/text.t7', 'hello')
      files.copy(folderWith('torch.ones(1)') .. '/in.t7', folder .. '/tensor.t7')
      files.copy(folderWith('cudnn.GRU(1, 1, 1)') .. '/in.t7', folder .. '/gru.t7')
      local ascii = files.read(folderWith('cudnn.Tanh()', 'ascii') .. '/in.t7')
      files.write(folder .. '/crlf.t7', (ascii:gsub('\n', '\r\n')))
      files.write(folder .. '/empty.t7', '')
      files.write(folder .. '/more.t7', whole .. 'and more')
      files.write(folder .. '/lfs.t7', 'version https://git-lfs.github.com/spec/v1\nsize 9\n')
      process.check({ 'gzip', '-k', 'in.t7' }, { cwd = folder })
      local before = files.list(folder)
      for _, case in ipairs({
        { 'absent.t7', 'out.t7', 'absent.t7 is not a file' },
        { 'cut.t7', 'out.t7', 'cannot read cut.t7: it ends too early' },
        { 'crlf.t7', 'out.t7', 'CRLF' },
        { 'empty.t7', 'out.t7', 'it is empty' },
        { 'more.t7', 'out.t7', 'something that is not a Torch object' },
        { 'lfs.t7', 'out.t7', 'Git LFS pointer' },
        { 'in.t7.gz', 'out.t7', 'gzip' },
        { 'in.t7', 'out.onnx', 'not ONNX' },
        { 'text.t7', 'out.t7', 'text.t7: it is not a Torch file' },
        { 'tensor.t7', 'out.t7', 'holds no model' },
        { 'gru.t7', 'out.t7', 'cudnn.GRU that nn has no equal for' },
        { 'in.t7', 'absent/out.t7', 'the folder absent does not exist' },
        { 'in.t7', '.', 'not a regular file' },
      }) do
        local result = convert(folder, case[1], case[2])
        assert.equal(1, result.code)
        assert.matches(case[3], result.stderr, 1, true)
      end

      local program, options = process.interpreter({ torch = true, cwd = folder })
      local smallDisk = [[trap '' XFSZ; ulimit -f 8; exec "$0" "$1" convert in.t7 out.t7]]
      local result =
        process.run({ 'sh', '-c', smallDisk, program, backend.root .. '/bin/cudnnx' }, options)
      assert.matches('cannot write out.t7: the disk', result.stderr)
      assert.equal('old', files.read(folder .. '/out.t7'))
      assert.same(before, files.list(folder))
    end)
  end
)
