local newPeer = require 'frame.peer'
local places = require 'frame.places'
local timing = require 'frame.timing'

local GOAL =
  'each family of maths within 5% of PyTorch on large tensors, and 3 times as fast on small'

-- `least` is the goal: PyTorch's time over ours.
local SIZES = {
  { name = 'small', side = 16, simulated = 4, least = 3 },
  { name = 'large', side = 4096, simulated = 16, least = 1 / 1.05 },
}

-- The numbers that peers/maths.py makes.
local function pattern(torch, side, step)
  local index = torch.CudaLongTensor():range(1, side * side)
  return index:mul(step):fmod(1009):cuda():div(1009):add(0.5):view(side, side)
end

local function prepare(torch, call, x, y)
  local source = 'local x, y, v, k, g, b, r, s, m, i = ... return function() return '
    .. call
    .. ' end'
  local results = { x:clone(), x.new(), torch.CudaByteTensor(), torch.CudaLongTensor() }
  local k = torch.CudaLongTensor():range(x:size(1), 1, -1)
  return assert(loadstring(source, call))(
    x,
    y,
    x[1],
    k,
    k:repeatTensor(x:size(1), 1),
    x:lt(y),
    unpack(results)
  )
end

local function measure(cutorch, work, peer, case, side)
  local row = { family = case[1], call = case[2], side = side }
  local runners, value = { cudnnx = timing.runner(work, cutorch.synchronize) }, work()
  if peer then
    local sum = type(value) == 'number' and value or value:cudaDouble():sum()
    peer:ask({ request = 'case', call = case[3], side = side })
    local answer, failure = peer:answer()
    local margin = case.deviation and 8 * side * case.deviation or 1e-4 * math.abs(sum)
    local agrees = answer and math.abs(sum - answer.sum) < margin -- false for NaN and infinity
    if not agrees then
      row.failure = failure or ('its sum is %g, and in PyTorch %g'):format(sum, answer.sum)
      return row
    end
    runners.pytorch = peer:runner('case')
  end
  local seconds = timing.compare(runners)
  row.us = seconds.cudnnx * 1e6
  row.pytorchUs, row.ratio =
    peer and seconds.pytorch * 1e6, peer and seconds.pytorch / seconds.cudnnx
  return row
end

local function judge(bench, size, rows)
  local families, ratios, worst, name = {}, {}, nil, nil
  for _, row in ipairs(rows) do
    if row.ratio and not ratios[row.family] then
      families[#families + 1], ratios[row.family] = row.family, {}
    end
    table.insert(ratios[row.family] or {}, row.ratio)
  end
  for _, family in ipairs(families) do
    local mean = timing.geometricMean(ratios[family])
    if not worst or mean < worst then
      worst, name = mean, family
    end
  end
  local goal = ('each family %.2f times as fast as PyTorch on %s tensors'):format(
    size.least,
    size.name
  )
  bench.goal(
    goal,
    worst and ('%.2f at worst (%s)'):format(worst, name),
    worst and worst >= size.least
  )
end

local function startPeer(bench)
  if bench.wants('peer', 'pytorch') then
    local device = bench.options.simulator and 'cpu' or 'cuda'
    local words = { bench.options.python, places.bench .. '/peers/maths.py' }
    local peer = newPeer('PyTorch', words, {}, { device = device })
    return peer:introduce(bench) and peer or nil
  end
end

---@type bench.Suite
return {
  title = "CUDA tensors' maths beside PyTorch's, in microseconds",
  method = 'Square float matrices, with results in place on both sides and TF32 off. Medians of 9 '
    .. 'alternating rounds, after checking that the sums agree. A family is judged by the '
    .. "geometric mean of its ratios, which are PyTorch's time over ours.",
  gpu = true,
  goal = GOAL,
  columns = {
    { 'family', '%-8s' },
    { 'call', '%-30s' },
    { 'side', '%5d' },
    { 'us', '%10.2f' },
    { 'pytorchUs', '%10.2f' },
    { 'ratio', '%6.2f' },
  },
  run = function(bench)
    package.path = ('%s/compat/?.lua;%s/compat/?/init.lua;%s'):format(
      places.root,
      places.root,
      package.path
    )
    local loaded, peer = require 'cudnnx.cutorch', startPeer(bench)
    for _, size in ipairs(SIZES) do
      local side, rows = bench.options.simulator and size.simulated or size.side, {}
      local x, y = pattern(loaded.torch, side, 7), pattern(loaded.torch, side, 31)
      for _, case in ipairs(require 'maths') do
        if not bench.outOfTime() then
          local work = prepare(loaded.torch, case[2], x, y)
          rows[#rows + 1] = measure(loaded.cutorch, work, peer, case, side)
          bench.row(rows[#rows])
        end
      end
      judge(bench, size, rows)
    end
    if peer then
      peer:stop()
    end
  end,
}
