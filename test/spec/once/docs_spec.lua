-- Runs the Lua samples in the manual. Words after the opening ```lua say how:
--   torch      needs Torch7            gpu        needs a GPU, so runs only on the simulator
--   sketch     is only parsed          cutorch    needs the second rock too
local backend = require 'support.backend'
local cuda = require 'support.cuda'
local files = require 'support.files'
local process = require 'support.process'
local skip = require 'support.skip'

local MARKERS = { torch = true, gpu = true, sketch = true, cutorch = true }

-- Each sample, with its source padded so that an error's line number is the page's.
local function samplesIn(path)
  local samples, sample, number = {}, nil, 0
  for line in io.lines(path) do
    number = number + 1
    local words = line:match('^%s*```lua(.*)')
    if words then
      sample = { line = number, lines = {} }
      for word in words:gmatch('%S+') do
        sample[MARKERS[word] and word or error(path .. ': unknown marker ' .. word)] = true
      end
      samples[#samples + 1] = sample
    elseif line:match('^%s*```') then
      sample = nil
    elseif sample then
      for blank = #sample.lines + 1, number do
        sample.lines[blank] = ''
      end
      sample.lines[number] = line
    end
  end
  return samples
end

local function run(sample, source)
  skip.unless(not sample.torch or backend.torchPrefix, skip.NO_TORCH)
  for _, name in ipairs({ 'sim9', not sample.gpu and 'cpu' or nil }) do
    local options = { backend = name, torch = sample.torch, cwd = files.tempDir() }
    local prelude = sample.cutorch and cuda.prelude or "cudnn = require 'cudnnx' "
    local result = process.lua(prelude .. source, options)
    assert.equal(0, result.code, 'on ' .. name .. ': ' .. result.output)
  end
end

local pages = files.find(backend.root .. '/docs', '%.md$')
files.find(backend.root .. '/README.md', '', pages)

for _, path in ipairs(pages) do
  describe(path:sub(#backend.root + 2), function()
    for _, sample in ipairs(samplesIn(path)) do
      it(('line %d %s'):format(sample.line, sample.sketch and 'parses' or 'runs'), function()
        local source = table.concat(sample.lines, '\n')
        assert(loadstring(source, '=sample'))
        if not sample.sketch then
          run(sample, source)
        end
      end)
    end

    it('links only to files that exist', function()
      for target in files.read(path):gsub('```.-```', ''):gmatch('%]%(([^)#:]+)[)#]') do
        assert(files.exists(path:match('.*/') .. target), target .. ' does not exist')
      end
    end)
  end)
end
