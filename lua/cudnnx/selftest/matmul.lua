-- Matrix products. A machine without cuBLAS has none to check.
local core = require('cudnnx.core')
local unpack = require('cudnnx.unpack')

local probe = require('cudnnx').zeros({ 1 })
local hasBlas = core.hasBlas('selftest', probe)
probe:set()

local function product(name, batch)
  local function sizes(rows, columns)
    return { unpack({ batch, rows, columns }, batch and 1 or 2, 3) }
  end
  local function run(make)
    local a, b, c = make(sizes(5, 24)), make(sizes(7, 24)), make(sizes(5, 7))
    if hasBlas then
      core.matmul(name, 0.5, a, b:transpose(b:dim() - 1, b:dim()), 2, c)
    end
    return { c }
  end
  return { name = name, run = run }
end

return { product('matrix product'), product('batch of matrix products', 3) }
