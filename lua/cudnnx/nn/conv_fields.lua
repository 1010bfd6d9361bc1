-- Calls a pass of binding/conv_layer.c with a convolution module's fields, in the order of its
-- list. Compiled Lua reads them several times as fast as C could.
local rawget = rawget

-- stylua: ignore
local function fields(m)
  return rawget(m, 'kT'), rawget(m, 'dT'), rawget(m, 'padT'),
    rawget(m, 'dilationT'), rawget(m, 'adjT'),
    rawget(m, 'kH'), rawget(m, 'dH'), rawget(m, 'padH'), rawget(m, 'dilationH'), rawget(m, 'adjH'),
    rawget(m, 'kW'), rawget(m, 'dW'), rawget(m, 'padW'), rawget(m, 'dilationW'), rawget(m, 'adjW'),
    rawget(m, 'fmode'), rawget(m, 'bdmode'), rawget(m, 'bwmode'), rawget(m, 'padding'),
    rawget(m, 'nInputPlane'), rawget(m, 'nOutputPlane'),
    rawget(m, 'inputFrameSize'), rawget(m, 'outputFrameSize'), rawget(m, 'groups'),
    rawget(m, 'weight'), rawget(m, 'bias'), rawget(m, 'gradWeight'), rawget(m, 'gradBias'),
    rawget(m, 'fastest_mode'), (rawget(m, 'workspace_limit'))
end

---@param pass function such as core.convLayerOutput
---@param module table
---@param dimensions integer
---@param transposed boolean
---@param input any
---@param target? any
---@param a? any this and the next two are the pass's own
---@param b? any
---@param c? any
---@return any ...
local function withFields(pass, module, dimensions, transposed, input, target, a, b, c)
  return pass(module, dimensions, transposed, input, target, a, b, c, fields(module))
end

-- Compiling this gains nothing, and Torch's LuaJIT would chain hundreds of traces behind it.
if package.loaded.jit then
  package.loaded.jit.off(withFields)
end

return withFields
