-- Tables of named options, in which a misspelt name is an error.
local entries = require('cudnnx.entries')

local NONE = {}

---Makes a function that checks a table against these names, and gives an empty one for nil.
---@param names string[]
---@return fun(who: string, options: any): table
return function(names)
  local known = {}
  for _, name in ipairs(names) do
    known[name] = true
  end
  return function(who, options)
    if options == nil then
      return NONE
    elseif type(options) ~= 'table' then
      error(('cudnnx: %s: options must be a table, got %s'):format(who, type(options)), 0)
    end
    for name in entries(options) do
      if not known[name] then
        local text = "cudnnx: %s: unknown option '%s' (the options are %s)"
        error(text:format(who, tostring(name), table.concat(names, ', ')), 0)
      end
    end
    return options
  end
end
