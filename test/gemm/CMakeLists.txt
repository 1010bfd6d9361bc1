add_executable(check_gemm check_gemm.c)
target_link_libraries(check_gemm PRIVATE cudnnx_native)
set_target_properties(check_gemm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/test)
