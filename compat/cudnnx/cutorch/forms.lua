-- Defines x:name(...) and torch.name(...) for all the classes, from the signatures of their forms:
--
--   forms.define('sort', {
--     { '[result] [result:long] tensor [dimension=last] [boolean=false]', sort },
--   })
--
-- A call takes the first form that its arguments fit, and otherwise raises. Its CUDA tensors must
-- be on the current GPU. The form's function gets the name, and then every parameter in order. The
-- call returns what that returns, or else the results. A signature's words are:
--
--   result       a tensor of the class, which the call returns. One that is left out is made, empty
--   tensor       a tensor of the class. `tensor=self` may be left out of the method, for self
--   ...:long     either of those of another element type; `tensor:any` is any CUDA tensor
--   number       a numeric string becomes one
--   dimension    a whole number, checked against the last tensor before it
--   sizes        numbers up to the end, or a LongStorage. The function gets a LongStorage
--   boolean, table, any (but nil)
--   [word]       optional, and nil unless it has a default, as in [number=1]
--   =8           a number that is no argument
local arguments = require('cudnnx.cutorch.arguments')
local classes = require('cudnnx.cutorch.classes')
local core = require('cudnnx.core')

---@class cudnnx.Form
---@field [1] string the signature
---@field [2]? function
---@field row? string a row of pointwise_rows.h to run on the parameters, after any function
---@field types? string 'reals', 'integers', or names such as 'float double'; all, or the row's
---@field only? 'method'|'function'
---@field anyDevice? boolean for a function that runs no kernel

local M = {}

M.rows = core.rows()

local TYPES = { 'float', 'double', 'half', 'byte', 'char', 'short', 'int', 'long' } -- as in C
local GROUPS = { reals = 'float double half', integers = 'byte char short int long' }
local DEFAULTS = { last = -1, ['true'] = 1, ['false'] = 0 }

local function takes(form, element)
  local names = GROUPS[form.types] or form.types
  return (not names or names:find(element, 1, true))
    and (not form.row or M.rows[form.row].types[element])
end

local function parse(signature, isMethod)
  local words = {}
  for text in signature:gmatch('%S+') do
    local bracket, kind, element, default = text:match('^(%[?)(%a*):?(%a*)=?([^%]]*)%]?$')
    local isSelf = isMethod and default == 'self'
    words[#words + 1] = {
      kind = kind == '' and 'number' or kind,
      type = element == 'any' or element ~= '' and element or nil,
      default = DEFAULTS[default] or tonumber(default),
      isSelf = isSelf,
      isOptional = bracket ~= '' or isSelf,
      isHidden = kind == '',
    }
    if isSelf then
      words[1].isOptional = false
    end
  end
  return words
end

-- The bits of `choice` say which optional words are given. Torch tries them in this order.
local function variant(words, choice)
  local made = { count = #words, arguments = 0 }
  for i, word in ipairs(words) do
    local isGiven = not word.isHidden
    if word.isOptional then
      isGiven, choice = choice % 2 == 1, math.floor(choice / 2)
    end
    made.arguments = made.arguments + (isGiven and 1 or 0)
    local argument = isGiven and made.arguments or word.isSelf and 1 or 0
    made[i] = { kind = word.kind, type = word.type, default = word.default, argument = argument }
  end
  return choice == 0 and made or nil
end

local function describe(words)
  local texts = {}
  for _, word in ipairs(words) do
    local class = classes.byType[word.type]
    local text = class and class.name or word.kind
    if not word.isHidden then
      texts[#texts + 1] = word.isOptional and '[' .. text .. ']' or text
    end
  end
  return '(' .. table.concat(texts, ', ') .. ')'
end

local function refuse(name, forms, isMethod, element, ...)
  local class, texts = classes.byType[element], {}
  for _, form in ipairs(forms) do
    texts[#texts + 1] = takes(form, element) and describe(parse(form[1], isMethod)) or nil
  end
  if #texts == 0 then
    arguments.fail(name, 'it is not defined for a %s', class.name)
  end
  arguments.wrongForm(name, table.concat(texts, ' or ') .. ' for a ' .. class.name, ...)
end

---@param name string what errors start with
---@param all cudnnx.Form[]
---@param isMethod? boolean
---@return table<string, function> functions by element type
function M.overload(name, all, isMethod)
  local forms, variants, functions = {}, {}, {}
  for _, form in ipairs(all) do
    forms[#forms + 1] = form.only ~= (isMethod and 'function' or 'method') and form or nil
  end
  for _, form in ipairs(forms) do
    local words, types = parse(form[1], isMethod), 0
    for place, element in ipairs(TYPES) do
      types = types + (takes(form, element) and 2 ^ (place - 1) or 0)
    end
    for choice = 0, math.huge do
      local made = variant(words, choice)
      if not made then
        break
      end
      made.types, made.anyDevice = types, form.anyDevice and 1 or 0
      made.row = form.row and M.rows[form.row].number or -1
      variants[#variants + 1] = made
      functions[#variants] = form[2]
    end
  end
  function functions.refuse(...)
    refuse(name, forms, isMethod, ...)
  end
  return core.cuda.overload(name, variants, functions)
end

-- These run once, and Torch's LuaJIT, an old beta, has compiled them wrongly.
jit.off(variant)
jit.off(M.overload, true)

---Runs a row of pointwise_rows.h on its results, inputs and scalars.
---@param who string
---@param row string
---@param ... any
---@return any result
function M.map(who, row, ...)
  return core.map(who, M.rows[row].number, ...)
end

---@param name string
---@param forms cudnnx.Form[]
function M.define(name, forms)
  local methods, functions = M.overload(name, forms, true), M.overload(name, forms, false)
  for _, class in ipairs(classes.all) do
    class.methods[name], class.functions[name] = methods[class.type], functions[class.type]
  end
end

return M
