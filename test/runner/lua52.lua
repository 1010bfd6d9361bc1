-- What the specs take from LuaJIT, for a Lua that lacks it. luacheck keeps these from the product.
local function provide(name, value)
  rawset(_G, name, rawget(_G, name) or value)
end

provide('loadstring', load)
provide('unpack', require 'cudnnx.unpack')
-- A table gets a finalizer only if its metatable has one from the start.
provide('newproxy', function()
  return setmetatable({}, { __gc = function() end })
end)
