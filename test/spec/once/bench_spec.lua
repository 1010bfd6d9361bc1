-- The GPU benchmark's code, over the simulator. No time is judged here.
local backend = require 'support.backend'
local files = require 'support.files'
local json = require 'dkjson'
local process = require 'support.process'
local skip = require 'support.skip'

skip.unless(skip.hasFfi, skip.NO_FFI)

local function bench(...)
  local path = files.tempDir() .. '/the "results".json'
  local args = { '--json', path, ... }
  local result = process.script(backend.root .. '/bench/run.lua', { args = args })
  return result, files.exists(path) and json.decode(files.read(path))
end

local function convolutions(...)
  return bench('--simulator', '--suite', 'conv', '--batch', '1', '--tuning', 'off', ...)
end

describe('the benchmark', function()
  it('checks and times cudnnx and the limit, and claims nothing from the simulator', function()
    local result, data = convolutions('--layers', '/3-64/224/k7,/64-64/112/', '--peer', 'limit')
    assert.equal(0, result.code, result.output)
    local suite = data.suites[1]
    assert.equal(2 * 3 * 3, #suite.rows)
    for _, row in ipairs(suite.rows) do
      assert.is_true(row.cudnnx > 0 and row.limit > 0)
      assert.is_true(row.errors.cudnnx < 1e-2 and row.errors.limit < 1e-2)
    end
    assert.equal(9, #suite.goals)
    for _, goal in ipairs(suite.goals) do
      assert.equal('not measured', goal.verdict)
    end
  end)

  it('finds the limit of a layer that cudnnx already launches as a graph', function()
    local result, data =
      convolutions('--layers', 'resnet50', '--precision', 'half', '--peer', 'limit')
    assert.equal(0, result.code, result.output)
    assert.is_true(#data.suites[1].rows > 20)
  end)

  it('fails a peer whose result is wrong, leaves it untimed, and goes on', function()
    local python = files.write(
      files.tempDir() .. '/python',
      [[#!/bin/sh
while read -r _; do
  echo '{"runners": {"pytorch": {"written": true, "values": [0,0,0,0,0,0,0,0,0,0,0,0]}}}'
done]]
    )
    process.check({ 'chmod', '+x', python })
    local result, data = convolutions('--layers', '/k7', '--pass', 'forward', '--python', python)
    assert.equal(1, result.code, result.output)
    assert.equal(3, #data.suites[1].rows)
    for _, row in ipairs(data.suites[1].rows) do
      assert.equal('pytorch: the result is wrong by 1', row.failure)
      assert.is_nil(row.pytorch)
      assert.is_true(row.cudnnx > 0)
    end
  end)

  it('shows the goals of training as not measured without Torch', function()
    local path = files.tempDir() .. '/results.json'
    local result = process.script(
      backend.root .. '/bench/run.lua',
      { args = { '--suite', 'train', '--json', path }, env = { TORCH_PREFIX = false } }
    )
    assert.equal(0, result.code, result.output)
    assert.equal(6, select(2, result.stdout:gsub('\nnot measured train: ', '')))
  end)

  it("times the kernels' bandwidth, and claims nothing from the simulator", function()
    local result, data = bench('--simulator', '--suite', 'bandwidth', '--layers', 'sum of all')
    assert.equal(0, result.code, result.output)
    local suite = data.suites[1]
    assert.same({ 1, 'not measured' }, { #suite.rows, suite.goals[1].verdict })
    assert.is_true(suite.rows[1].share > 0)
  end)

  it('refuses a wrong option by name', function()
    local result = bench('--precision', 'quad')
    assert.equal(2, result.code)
    assert.matches('--precision takes one of float, tf32, half, not quad', result.stderr, 1, true)
  end)
end)
