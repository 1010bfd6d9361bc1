# The templates from which test/support/fakes.lua makes installs of any version, whole or broken.
# It overwrites the runs of x in them.
set(filler xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx)

function(fake_template target name)
  add_library(${target} SHARED fake.c)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} -s ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${name}-${filler}.dll
                        SKIP_BUILD_RPATH ON)
endfunction()

fake_template(fake_needed needed)
if(WIN32)
  fake_template(fake_part part -static)
  fake_template(fake_main main -static)
  fake_template(fake_toolkit toolkit -static)
else()
  fake_template(fake_part part -Wl,--no-as-needed fake_needed
                -Wl,--enable-new-dtags,-rpath,/runpath-${filler}${filler})
  fake_template(fake_main main -Wl,--no-as-needed fake_needed)
  fake_template(fake_toolkit toolkit -Wl,--no-as-needed fake_needed)
endif()
target_compile_definitions(fake_main PRIVATE FAKE_MAIN)
target_compile_definitions(fake_toolkit PRIVATE FAKE_TOOLKIT)

# It lies beside the module, where it finds the probe program.
add_executable(open_toolkit open_toolkit.c)
target_link_libraries(open_toolkit PRIVATE cudnnx_native)
set_target_properties(open_toolkit PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/cudnnx)
