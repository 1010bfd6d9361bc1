local backend = require 'support.backend'
local cuda = require 'support.cuda'
local process = require 'support.process'
local skip = require 'support.skip'

for _, run in ipairs({
  { 'train', backend = 'cpu' },
  { 'train', backend = 'sim9' },
  { 'train', backend = 'cpu', torch = true },
  { 'train_torch', backend = 'sim7', torch = true },
  { 'train_cuda', backend = 'cpu', torch = true, cutorch = true },
  { 'train_cuda', backend = 'sim9', torch = true, cutorch = true },
}) do
  local name = ('examples/%s.lua'):format(run[1])
  it(('%s learns on %s%s'):format(name, run.backend, run.torch and ' under Torch' or ''), function()
    skip.unless(backend.torchPrefix or not run.torch, skip.NO_TORCH)
    local source = ('dofile(%q)'):format(backend.root .. '/' .. name)
    local result = process.lua((run.cutorch and cuda.prelude or '') .. source, run)
    assert.equal(0, result.code, result.output)
    local first, last = result.stdout:match('loss ([%d.]+).*loss ([%d.]+)')
    assert.is_true(tonumber(last) < first / 3, result.output)
  end)
end
