-- Puts cudnn.torch's classes into the `cudnn` table.
local class = require('cudnnx.nn.class')
local environment = require('cudnnx.environment')
local plain = require('cudnnx.nn.plain')

-- Each file returns a function that takes the `cudnn` table and defines its classes.
-- Parents come before their children.
local FILES = {
  -- Convolutions
  'convolution',

  -- Other layers and criteria
  'activation',
  'pooling',
  'softmax',
  'lrn',
  'batch_norm',
  'criteria',

  -- Recurrent layers
  'rnn',

  -- What cudnn.compile returns
  'compiled',
}

local M = {}

---Defines every class, or none.
---@param cudnn table
function M.install(cudnn)
  class.defineAll(cudnn, function()
    for _, file in ipairs(FILES) do
      require('cudnnx.nn.' .. file)(cudnn)
    end
  end)
  cudnn.Sequential = environment.nn and environment.nn.Sequential or plain.Sequential.constructor
  if environment.nn then
    require('cudnnx.nn.cuda_files').install()
    require('cudnnx.nn.instance_norm').install(environment.torch, environment.nn)
    require('cudnnx.nn.no_cutorch').install()
  end
end

return M
