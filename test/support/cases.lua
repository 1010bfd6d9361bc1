-- Gives a list of cases for support.differential, and each(names, types, run) to add to it.
-- `run` gets the draw and the function's name, which is a case's name up to any dot.
return function()
  local cases = {}
  local function each(names, types, run, everyType)
    for name in names:gmatch('%S+') do
      local function call(draw)
        return run(draw, name:match('%w+'))
      end
      cases[#cases + 1] = { name, call, types = types, everyType = everyType }
    end
  end
  return cases, each
end
