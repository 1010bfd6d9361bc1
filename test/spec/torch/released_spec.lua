-- Files that releases saved. test/released/save.lua made each with the release in its name.
local backend = require 'support.backend'
local close = require 'support.close'
local files = require 'support.files'
require 'cudnnx'

torch.setdefaulttensortype('torch.FloatTensor')

for _, path in ipairs(files.find(backend.root .. '/test/released', '%.t7$')) do
  describe('what ' .. path:match('([^/]+)%.t7$') .. ' saved', function()
    for _, case in ipairs(torch.load(path)) do
      it('gives its numbers: ' .. case.name, function()
        close(case.output, case.module:forward(case.input), case.tolerance)
        close(case.output, case.module:clone():forward(case.input), case.tolerance)
        if torch.type(case.module) ~= 'cudnn.Compiled' then
          local _, gradients = case.module:getParameters()
          case.module:training()
          case.module:forward(case.input)
          case.module:backward(case.input, case.output)
          assert.is_true(gradients:norm() > 0)
        end
      end)
    end
  end)
end
