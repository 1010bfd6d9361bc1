-- Tensors that are indexed with the channels second, but hold them last in memory.
local channelsLast = {}

local function withChannelsSecond(tensor)
  for d = tensor:dim() - 1, 2, -1 do
    tensor = tensor:transpose(d, d + 1)
  end
  return tensor
end

function channelsLast.copy(tensor)
  for d = 2, tensor:dim() - 1 do
    tensor = tensor:transpose(d, d + 1)
  end
  return withChannelsSecond(tensor:clone())
end

function channelsLast.zeros(sizes, type)
  local stored = { sizes[1], unpack(sizes, 3) }
  stored[#sizes] = sizes[2]
  return withChannelsSecond(require('cudnnx').zeros(stored, { type = type }))
end

return channelsLast
