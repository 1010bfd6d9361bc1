# What the fault and lifetime specs need of the host program.
if(WIN32)
  return()
endif()

add_library(support_states MODULE states.c)
target_include_directories(support_states PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
target_include_directories(support_states SYSTEM PRIVATE ${LUA_INCDIR})
target_link_libraries(support_states PRIVATE Threads::Threads)
set_target_properties(support_states PROPERTIES PREFIX "" OUTPUT_NAME states
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/support)

# It lies beside the real one, where it finds the probe program.
add_library(counted_core MODULE allocations.c $<TARGET_OBJECTS:cudnnx_binding>)
target_link_libraries(counted_core PRIVATE cudnnx_native -Wl,-z,nodelete
                      -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)
set_target_properties(counted_core PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/cudnnx)
