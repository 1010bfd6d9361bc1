-- Products of matrices and vectors, by cuBLAS.
local arguments = require('cudnnx.cutorch.arguments')
local forms = require('cudnnx.cutorch.forms')
local native = require('cudnnx.core').cuda

local addProduct = native.addProduct

-- The batch joins the inner dimension, so that one product sums it all, and in float for half.
local function addBatchSum(who, result, beta, term, alpha, a, b)
  if a:size(1) ~= b:size(1) or a:size(3) ~= b:size(2) then
    arguments.fail(who, 'cannot multiply %s by %s', arguments.shape(a), arguments.shape(b))
  end
  local wide = a:transpose(1, 2):contiguous():view(a:size(2), -1)
  addProduct(who, result, beta, term, alpha, wide, b:contiguous():view(-1, b:size(3)))
end

-- `plain` is the function that adds to nothing.
local PRODUCTS = {
  { name = 'addmv', plain = 'mv', ranks = { 2, 1 } },
  { name = 'addmm', plain = 'mm', ranks = { 2, 2 } },
  { name = 'addr', plain = 'ger', ranks = { 1, 1 } },
  { name = 'baddbmm', plain = 'bmm', ranks = { 3, 3 } },
  { name = 'addbmm', ranks = { 3, 3 }, run = addBatchSum },
}

for _, product in ipairs(PRODUCTS) do
  local left, right, run = product.ranks[1], product.ranks[2], product.run or addProduct

  local function add(who, result, beta, term, alpha, a, b)
    if a:dim() ~= left or b:dim() ~= right then
      arguments.wrongForm(who, ('a %dD and a %dD tensor to multiply'):format(left, right), a, b)
    end
    run(who, result, beta, term, alpha, a, b)
  end

  local function multiply(who, result, a, b)
    add(who, result, 0, nil, 1, a, b)
  end

  local function form(only, signature, work)
    return { signature .. ' tensor tensor', work, types = 'reals', only = only }
  end

  forms.define(product.name, {
    form('function', '[result] [number=1] tensor [number=1]', add),
    form('method', 'result =1 tensor=self [number=1]', add),
    form('method', 'result number tensor=self number', add),
  })
  if product.plain then
    forms.define(product.plain, {
      form('function', '[result]', multiply),
      form('method', 'result', multiply),
    })
  end
end
