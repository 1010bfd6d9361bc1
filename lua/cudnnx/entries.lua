-- `pairs`, under a name that LuaJIT does not know. It compiles a loop over that name specially, and
-- its builds of early 2022, Debian 12's among them, then now and then skip keys or invent them.
return pairs
