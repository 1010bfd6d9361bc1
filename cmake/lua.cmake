# Which Lua to build for, and what follows from it: LUA_INCDIR, LUA_LIBRARY on Windows, the install
# folders CUDNNX_LUADIR and CUDNNX_LIBDIR, and command_script. Any of the first four may be given.

# A Torch keeps its own Lua in its prefix.
find_path(LUA_INCDIR lua.h HINTS ${CMAKE_INSTALL_PREFIX}/include
          PATH_SUFFIXES luajit-2.1 luajit-2.0 lua5.1 lua5.2)
set(lua_version "")
if(EXISTS "${LUA_INCDIR}/lua.h")
  file(STRINGS "${LUA_INCDIR}/lua.h" lua_version REGEX "define[ \t]+LUA_VERSION_NUM")
endif()
if(NOT lua_version MATCHES "50([12])")
  message(FATAL_ERROR "Set LUA_INCDIR to the folder with the lua.h of LuaJIT, Lua 5.1 or Lua 5.2. "
                      "It is now ${LUA_INCDIR}")
endif()
set(lua_version 5.${CMAKE_MATCH_1})

if(WIN32)
  find_library(LUA_LIBRARY NAMES lua51 luajit luajit-5.1 HINTS ${LUA_INCDIR} ${LUA_INCDIR}/../lib)
endif()

if(NOT CUDNNX_LUADIR)
  set(CUDNNX_LUADIR share/lua/${lua_version})
endif()
if(NOT CUDNNX_LIBDIR)
  set(CUDNNX_LIBDIR lib/lua/${lua_version})
endif()

# The command's first line names LuaJIT, which cannot load a module for 5.2.
set(command_script ${PROJECT_SOURCE_DIR}/bin/cudnnx)
if(lua_version STREQUAL 5.2)
  set(interpreter lua5.2)
  if(EXISTS "${LUA_INCDIR}/../bin/lua")
    set(interpreter lua)
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${command_script})
  file(READ ${command_script} script)
  string(REPLACE "env luajit" "env ${interpreter}" script "${script}")
  set(command_script ${PROJECT_BINARY_DIR}/command/cudnnx)
  file(WRITE ${command_script} "${script}")
endif()
