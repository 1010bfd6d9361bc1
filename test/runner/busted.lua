-- Runs one spec file under busted, in this process. Results travel as events, so the state always
-- closes in the ordinary way, and any exit code but 0 is a fault of its own.
require('runner.lua52')
require('busted.compatibility').exit = function() end
require('busted.runner')({ standalone = false })
