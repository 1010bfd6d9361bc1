local entries = require 'cudnnx.entries'
local files = require 'support.files'
local process = require 'support.process'
local skip = require 'support.skip'

-- Puts a stand-in for the doctor subcommand ahead of the real one.
local function withSubcommand(source, args, interpreter)
  local folder = files.tempDir()
  files.write(folder .. '/cudnnx/cli/doctor.lua', source)
  local env = { LUA_PATH = folder .. '/?.lua;' .. package.path }
  return process.cudnnx(args, { env = env, interpreter = interpreter })
end

for name, interpreter in entries({ LuaJIT = require('support.backend').luajit, Lua = 'lua5.1' }) do
  local describeIf = skip.describeIf(process.which(interpreter), 'needs lua5.1', describe)

  describeIf('the command under ' .. name, function()
    local options = { interpreter = interpreter }

    it('prints its help and its version', function()
      for _, args in ipairs({ { '--help' }, { 'convert', '-h' } }) do
        local help = process.cudnnx(args, options)
        assert.equal(0, help.code)
        assert.matches('doctor.*selftest.*convert', help.stdout)
      end
      assert.matches('^cudnnx %d+%.%d+%.%d+\n$', process.cudnnx({ '--version' }, options).stdout)
    end)

    it('exits with 2 for a wrong call', function()
      for _, args in ipairs({ {}, { 'docter' }, { 'init' }, { '--json' } }) do
        local result = process.cudnnx(args, options)
        assert.same({ 2, '' }, { result.code, result.stdout })
        assert.matches('^cudnnx: .*%-%-help', result.stderr)
      end
    end)

    it('hands the arguments over and the exit code back', function()
      local source = 'return function(args) io.write(table.concat(args, "|")) return 1 end'
      local result = withSubcommand(source, { 'doctor', 'a b', "c'd" }, interpreter)
      assert.same({ 1, "a b|c'd" }, { result.code, result.stdout })
    end)

    it('shows an error without a traceback', function()
      local result = withSubcommand('error("no luck", 0)', { 'doctor' }, interpreter)
      assert.same({ 1, 'cudnnx: no luck\n' }, { result.code, result.stderr })
    end)
  end)
end
