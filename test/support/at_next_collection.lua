-- Leaves `work` as the only finalizer that is due, and stops the collector, so that it runs in the
-- next collection that someone asks for. The caller restarts the collector.
return function(work)
  collectgarbage()
  collectgarbage('stop')
  getmetatable(newproxy(true)).__gc = work
end
