cmake_minimum_required(VERSION 3.5...3.25)
project(cudnnx C)
if(MSVC)
  message(FATAL_ERROR "MSVC is not supported. Build with mingw-w64: see docs/install.md")
endif()

option(CUDNNX_WERROR "Treat warnings as errors" OFF)
option(CUDNNX_TESTS "Build the simulator and the test programs" OFF)
# Test builds relink often, so they leave link-time optimisation out unless asked.
if(CUDNNX_TESTS)
  set(lto_default OFF)
else()
  set(lto_default ON)
endif()
option(CUDNNX_LTO "Optimise across files, where the toolchain can" ${lto_default})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wvla)
if(CUDNNX_WERROR)
  add_compile_options(-Werror)
endif()

if(CUDNNX_LTO AND NOT CMAKE_VERSION VERSION_LESS 3.12)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

find_package(Threads REQUIRED)
include(cmake/lua.cmake)
include(cmake/sources.cmake)

set(embedded_kernels ${CMAKE_BINARY_DIR}/kernel_sources.c)
add_custom_command(OUTPUT ${embedded_kernels} DEPENDS ${kernel_sources} cmake/embed.cmake
                   COMMAND ${CMAKE_COMMAND} "-DSOURCES=${kernel_sources}" -DOUTPUT=${embedded_kernels}
                           -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake VERBATIM)
add_library(cudnnx_native STATIC ${native_sources} ${embedded_kernels})
# These change no result, and let loops with a comparison or a square root vectorise.
target_compile_options(cudnnx_native PRIVATE -fno-trapping-math -fno-math-errno)
# On Windows, GCC spills AVX registers as if the stack were aligned for them (its bug 54412).
if(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  include(CheckCCompilerFlag)
  check_c_compiler_flag(-Wa,-muse-unaligned-vector-move has_unaligned_moves)
  if(has_unaligned_moves)
    target_compile_options(cudnnx_native PRIVATE -Wa,-muse-unaligned-vector-move)
    target_link_libraries(cudnnx_native INTERFACE -Wa,-muse-unaligned-vector-move) # for LTO
  else()
    target_compile_definitions(cudnnx_native PRIVATE CX_NO_AVX)
  endif()
endif()
target_include_directories(cudnnx_native PUBLIC csrc)
target_link_libraries(cudnnx_native PUBLIC ${CMAKE_DL_LIBS} Threads::Threads m)

add_library(cudnnx_binding OBJECT ${binding_sources})
target_include_directories(cudnnx_binding PRIVATE csrc)
target_include_directories(cudnnx_binding SYSTEM PRIVATE ${LUA_INCDIR})
set_target_properties(cudnnx_native cudnnx_binding PROPERTIES C_VISIBILITY_PRESET hidden)

add_library(core MODULE $<TARGET_OBJECTS:cudnnx_binding>)
target_link_libraries(core PRIVATE cudnnx_native)
if(WIN32)
  # Only the compiler's own folder has the DLLs of libgcc and winpthreads.
  target_link_libraries(cudnnx_native INTERFACE -static)
  target_link_libraries(core PRIVATE ${LUA_LIBRARY})
else()
  target_link_libraries(cudnnx_native PUBLIC rt) # clock_gettime, before glibc 2.17
  # Loaded libraries are process-wide, so closing a Lua state must not unload us.
  target_link_libraries(core PRIVATE -Wl,-z,nodelete)
endif()

add_executable(cudnnx-probe csrc/probe/main.c)
target_link_libraries(cudnnx-probe PRIVATE cudnnx_native)
set_target_properties(core cudnnx-probe PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/cudnnx
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/cudnnx)

install(TARGETS core cudnnx-probe DESTINATION ${CUDNNX_LIBDIR}/cudnnx)
install(DIRECTORY lua/ DESTINATION ${CUDNNX_LUADIR} FILES_MATCHING PATTERN *.lua)
install(PROGRAMS ${command_script} DESTINATION bin)

if(CUDNNX_TESTS)
  foreach(folder bench test/cutorch test/discovery test/gemm test/host test/sim)
    add_subdirectory(${folder})
  endforeach()
endif()
