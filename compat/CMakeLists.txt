# Installs the second rock, which is only Lua.
cmake_minimum_required(VERSION 3.5...3.25)
project(cudnnx-cutorch NONE)

if(NOT CUDNNX_LUADIR)
  set(CUDNNX_LUADIR share/lua/5.1)
endif()
install(FILES cutorch.lua cunn.lua DESTINATION ${CUDNNX_LUADIR})
install(DIRECTORY cudnnx DESTINATION ${CUDNNX_LUADIR} FILES_MATCHING PATTERN *.lua)
