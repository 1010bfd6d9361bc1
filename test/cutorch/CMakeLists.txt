# The second stands for a cutorch that was linked with CUDA's static runtime.
foreach(name cutorch_stand_in cutorch_stand_in_static)
  add_library(${name} MODULE thc.c cache.c)
  target_include_directories(${name} SYSTEM PRIVATE ${LUA_INCDIR})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/test)
endforeach()
target_compile_definitions(cutorch_stand_in_static PRIVATE STATIC_RUNTIME)
