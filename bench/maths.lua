-- The rows of the suite `maths`. Each: a family, a call on CUDA tensors, and the same in PyTorch.
-- x and y are square float matrices in [0.5, 1.5), and v is a row of x. r is a result of x's sizes,
-- s a float result, m a byte one (PyTorch's is bool), and i a long one.
-- k is the indices of the rows from last to first, g has k as each row, and b is the mask x < y.
-- Each call gives a tensor or a number, and the sums must agree. A random call also has the
-- standard deviation of an element, which says how closely.
-- stylua: ignore
return {
  { 'fill', 'r:fill(2)', 'r.fill_(2)' },
  { 'fill', 's:range(1, x:nElement())', 'torch.arange(1, x.numel() + 1, out=s)' },
  { 'scalar', 'r:mul(x, 2)', 'torch.mul(x, 2, out=r)' },
  { 'scalar', 'r:clamp(x, 0.75, 1)', 'torch.clamp(x, 0.75, 1, out=r)' },
  { 'tensors', 'r:add(x, y)', 'torch.add(x, y, out=r)' },
  { 'tensors', 'r:addcmul(x, 2, x, y)', 'torch.addcmul(x, x, y, value=2, out=r)' },
  { 'tensors', 'r:add(x, y:t())', 'torch.add(x, y.t(), out=r)' },
  { 'unary', 'r:exp(x)', 'torch.exp(x, out=r)' },
  { 'unary', 'r:tanh(x)', 'torch.tanh(x, out=r)' },
  { 'compare', 'm:lt(x, y)', 'torch.lt(x, y, out=m)' },
  { 'reduce', 'x:sum()', 'x.sum().item()' },
  { 'reduce', 's:sum(x, 1)', 'torch.sum(x, 0, keepdim=True, out=s)' },
  { 'reduce', 's:max(i, x, 2)', 'torch.max(x, 1, keepdim=True, out=(s, i))[0]' },
  { 'reduce', 's:std(x, 2)', 'torch.std(x, 1, keepdim=True, out=s)' },
  { 'shape', 'r:tril(x)', 'torch.tril(x, out=r)' },
  { 'shape', 's:cat(x, y, 2)', 'torch.cat((x, y), 1, out=s)' },
  { 'scan', 'r:cumsum(x, 1)', 'torch.cumsum(x, 0, out=r)' },
  { 'scan', 'r:cumsum(x, 2)', 'torch.cumsum(x, 1, out=r)' },
  { 'order', 'r:sort(i, x, 2)', 'torch.sort(x, stable=True, dim=1, out=(r, i))[0]' },
  { 'order', 's:topk(i, x, 3, 2, true)', 'torch.topk(x, 3, 1, out=(s, i))[0]' },
  { 'index', 'r:index(x, 1, k) and r', 'torch.index_select(x, 0, k, out=r)' },
  { 'index', 'r:indexAdd(1, k, x) and r', 'r.index_add_(0, k, x)' },
  { 'index', 'r:gather(x, 2, g)', 'torch.gather(x, 1, g, out=r)' },
  { 'index', 'r:scatter(2, g, x)', 'r.scatter_(1, g, x)' },
  { 'mask', 'r:maskedFill(b, 2)', 'r.masked_fill_(b, 2)' },
  { 'mask', 's:maskedSelect(x, b)', 'torch.masked_select(x, b, out=s)' },
  { 'random', 'r:uniform(1, 2)', 'r.uniform_(1, 2)', deviation = 0.29 },
  { 'random', 'r:normal(4, 1)', 'r.normal_(4, 1)', deviation = 1 },
  { 'random', 'r:bernoulli(0.75)', 'r.bernoulli_(0.75)', deviation = 0.44 },
  { 'product', 'r:mm(x, y)', 'torch.mm(x, y, out=r)' },
  { 'product', 's:mv(x, v)', 'torch.mv(x, v, out=s)' },
}
