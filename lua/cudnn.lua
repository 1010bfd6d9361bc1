-- cudnn.torch's name for cudnnx. Its scripts rely on the global, with or without Torch.
package.loaded.cudnn = nil -- so that a second try after a failure gives the reason again
local cudnn = require('cudnnx')

-- cudnn.torch loaded cutorch. With no GPU, the layers run on the CPU and say so themselves.
local why = require('cudnnx.environment').loadOwnCutorch()
if why and pcall(cudnn.getDevice) then
  io.stderr:write('cudnnx: cutorch did not load: ', why, '\n')
end

rawset(_G, 'cudnn', cudnn)
return cudnn
