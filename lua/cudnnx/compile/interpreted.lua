-- LuaJIT's traces can keep a closure for ever, and with it any device memory that it leads to.
-- So the work that makes such closures, which runs once, is not traced.

local function exists(trace)
  return require('jit.util').traceinfo(trace) ~= nil
end

---@generic T
---@param work fun(...): T
---@param ... any
---@return T
return function(work, ...)
  local jit = package.loaded.jit
  -- In a finalizer LuaJIT refuses to be switched off, but traces nothing.
  if not (jit and jit.status() and pcall(jit.off)) then
    return work(...)
  end
  local nextTrace = 1
  while exists(nextTrace) do
    nextTrace = nextTrace + 1
  end
  local ok, result = pcall(work, ...)
  -- Even while it is off, LuaJIT may extend an older trace past a call into C.
  if exists(nextTrace) then
    jit.flush()
  end
  jit.on()
  return ok and result or error(result, 0)
end
