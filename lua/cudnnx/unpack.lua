-- `unpack`, which Torch's Lua 5.2 has only in `table`, and Lua 5.1 only as a global.
return rawget(table, 'unpack') or rawget(_G, 'unpack')
