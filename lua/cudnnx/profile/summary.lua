-- Turns the costs of several passes into a profile's figures.

---@class cudnnx.ProfileRow
---@field name string the class; or '(input)' or '(output)', for a compiled model's copies
---@field path string the positions that lead to it, such as '2.1'
---@field depth integer
---@field parent? integer the row of its container
---@field container? boolean
---@field place? 'gpu'|'cpu'|'both' nil if it never ran
---@field roundTrip? boolean its tensors were copied to that place and back
---@field type? string of its output
---@field forward number seconds, with those of the modules inside it
---@field backward? number
---@field share number of all the rows' time, from 0 to 1
---@field own number the seconds that it spent outside those modules
---@field bytes number copied between the host and a GPU
---@field compiled? boolean
---@field hostStep? boolean
---@field fused? string[]
---@field inputType? string for '(input)'

---@class cudnnx.Profile
---@field modules cudnnx.ProfileRow[] the first is the whole model
---@field forward number seconds, with no waits between the modules
---@field backward? number
---@field bytes number
---@field passes integer
---@field advice cudnnx.Advice
---@field text string

local NOTHING = { seconds = 0, uploaded = 0, downloaded = 0 }

local function medianSeconds(passes, phase, index)
  local list = {}
  for i, pass in ipairs(passes) do
    list[i] = (pass[phase][index] or NOTHING).seconds
  end
  table.sort(list)
  return list[math.ceil(#list / 2)]
end

-- Adds each row to its container's. A container is wherever the modules inside it are.
local function addUp(rows, phases)
  for index = #rows, 2, -1 do
    local row = rows[index]
    local parent = rows[row.parent]
    for _, phase in ipairs(phases) do
      parent[phase] = parent[phase] + row[phase]
    end
    parent.bytes = parent.bytes + row.bytes
    if row.place then
      parent.place = parent.container and parent.place ~= row.place and 'both' or row.place
      parent.container, parent.roundTrip = true, nil
    end
  end
end

---@param rows cudnnx.ProfileRow[]
---@param passes cudnnx.PassCosts[] with a lap for each module
---@param plain cudnnx.PassCosts[] with one for the whole model
---@param backward? boolean
---@return cudnnx.Profile profile without its advice and its text
return function(rows, passes, plain, backward)
  local phases, total = { 'forward', backward and 'backward' or nil }, 0
  for index, row in ipairs(rows) do
    row.own, row.bytes = 0, 0
    for _, phase in ipairs(phases) do
      local last = passes[#passes][phase][index] or NOTHING
      row[phase] = medianSeconds(passes, phase, index)
      row.own, row.bytes = row.own + row[phase], row.bytes + last.uploaded + last.downloaded
    end
    total = total + row.own
  end
  addUp(rows, phases)
  for _, row in ipairs(rows) do
    row.share = total > 0 and math.min((row.forward + (row.backward or 0)) / total, 1) or 0
  end
  local profile = { modules = rows, bytes = rows[1].bytes, passes = #passes }
  for _, phase in ipairs(phases) do
    profile[phase] = medianSeconds(plain, phase, 1)
  end
  return profile
end
