-- The command line of bench/run.lua.
local options = {}

local function variable(name)
  local value = os.getenv(name)
  return value ~= '' and value or nil
end

local function oneOf(...)
  local choices = { ... }
  return function(word)
    for _, choice in ipairs(choices) do
      if word == tostring(choice) then
        return choice
      end
    end
    return nil, 'one of ' .. table.concat(choices, ', ')
  end
end

local function count(word)
  return word:match('^[1-9]%d*$') and tonumber(word), 'a whole number above zero'
end

local function text(word)
  return word
end

options.SUITES = {
  'conv',
  'kernels',
  'bandwidth',
  'restart',
  'overhead',
  'maths',
  'maths-host',
  'cpu',
  'discovery',
  'rnn',
  'rnn-cpu',
  'compile',
  'compile-cpu',
  'train',
}

-- Each: the name, how to read a value (none for a switch), whether it takes a list, and its help.
local OPTIONS = {
  { 'suite', oneOf(unpack(options.SUITES)), true, table.concat(options.SUITES, ',') },
  { 'layers', text, true, 'parts of names, such as vgg16,/k3s2' },
  { 'batch', count, true, 'batch sizes' },
  { 'precision', oneOf('float', 'tf32', 'half'), true, 'float,tf32,half' },
  {
    'pass',
    oneOf('forward', 'backwardData', 'backwardFilter'),
    true,
    'forward,backwardData,backwardFilter',
  },
  { 'layout', oneOf('nchw', 'nhwc'), true, 'nchw (the default),nhwc' },
  {
    'peer',
    oneOf('none', 'limit', 'pytorch', 'nn', 'onnx'),
    true,
    'limit,pytorch,nn,onnx or none',
  },
  { 'tuning', oneOf('on', 'off'), false, 'on (the default) or off, for every peer' },
  { 'budget', count, false, 'seconds after which a suite starts nothing new (540)' },
  { 'threads', count, false, 'for work on the CPU (1)' },
  { 'json', text, false, 'the file to write (bench.json in the build folder)' },
  { 'python', text, false, 'a Python with PyTorch, or onnxruntime and onnx ($PYTHON, or python3)' },
  { 'torch', text, false, "Torch7's install folder ($TORCH_PREFIX)" },
  { 'cudnn-torch', text, false, "a checkout of cudnn.torch's branch R7" },
  { 'steps', nil, false, 'also time each step of a compiled model' },
  { 'simulator', nil, false, 'prove the GPU suites on the simulator, with tiny sizes' },
  { 'help', nil, false, 'show this' },
}

function options.usage()
  local lines = { 'usage: bench/run.lua [OPTIONS]   (a LIST has commas between its items)' }
  for _, option in ipairs(OPTIONS) do
    local name, read, isList, help = unpack(option, 1, 4)
    local form = name .. (isList and ' LIST' or read and ' VALUE' or '')
    lines[#lines + 1] = ('  --%-19s %s'):format(form, help)
  end
  return table.concat(lines, '\n')
end

local function find(word)
  for _, option in ipairs(OPTIONS) do
    if word == '--' .. option[1] then
      return unpack(option, 1, 3)
    end
  end
  error('no option is called ' .. word, 0)
end

local function readValue(name, read, isList, word)
  local values = {}
  for item in (word or ''):gmatch(isList and '[^,]+' or '.+') do
    local value, expected = read(item)
    values[#values + 1] = value or error(('--%s takes %s, not %s'):format(name, expected, item), 0)
  end
  return values[1] and (isList and values or values[1])
    or error('--' .. name .. ' needs a value', 0)
end

---Raises for a wrong call.
function options.parse(words)
  local chosen = { tuning = 'on', budget = 540, threads = 1 }
  chosen.python, chosen.torch = variable('PYTHON') or 'python3', variable('TORCH_PREFIX')
  local index = 1
  while words[index] do
    local name, read, isList = find(words[index])
    chosen[name] = not read or readValue(name, read, isList, words[index + 1])
    index = index + (read and 2 or 1)
  end
  return chosen
end

return options
