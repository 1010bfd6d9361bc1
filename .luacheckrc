std = 'luajit'
max_line_length = 100
include_files = { '**/*.lua', 'bin/cudnnx', '*.rockspec', '.luacheckrc' }
exclude_files = { 'build*/**' }

-- Torch's convention: these are globals, and packages add their classes to them.
globals = { 'cudnn', 'cutorch', 'nn', 'torch' }
self = false

-- Loops use `entries` instead, for the reason in its file.
not_globals = { 'pairs' }
files['lua/cudnnx/entries.lua'] = { read_globals = { 'pairs' } }

-- Torch's Lua 5.2 has none of these. For the first, there is `cudnnx.unpack`.
local gone = { 'unpack', 'bit', 'getfenv', 'loadstring', 'newproxy', 'setfenv', 'table.maxn' }
files['lua'] = { not_globals = gone }
files['examples'] = { not_globals = gone }

files['test/spec'] = { std = '+busted' }
