# The simulated driver, cuDNN, cuBLAS and NVRTC. See README.md.
set(CUDNNX_REAL_CUDNN "" CACHE PATH "A folder of real installs named cudnn-7.6, cudnn-8.9 and so on")
set(sim_output ${CMAKE_BINARY_DIR}/sim)
add_compile_options(-O2 -ftree-vectorize -fno-strict-aliasing)
if(WIN32)
  add_definitions(-D__USE_MINGW_ANSI_STDIO)
endif()

add_custom_target(sim_libraries)

# sim_library(TARGET FOLDER POSIX_NAME WINDOWS_NAME SOURCES...)
function(sim_library target folder posix_name windows_name)
  add_library(${target} MODULE ${ARGN})
  add_dependencies(sim_libraries ${target})
  if(WIN32)
    set(name ${windows_name})
    target_link_libraries(${target} PRIVATE -static)
  else()
    set(name ${posix_name})
    target_link_libraries(${target} PRIVATE -Wl,-soname,${soname_prefix}${name} -Wl,-Bsymbolic -Wl,-z,nodelete
                          ${CMAKE_DL_LIBS} Threads::Threads m)
  endif()
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${sim_output}/${folder})
endfunction()

file(GLOB driver_sources driver/*.c ptx/*.c)
sim_library(sim_driver driver libcuda.so.1 nvcuda.dll os.c ${driver_sources})
set_target_properties(sim_driver PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_options(sim_driver PRIVATE -ffp-contract=off -fno-math-errno)

file(GLOB cudnn_sources cudnn/*.c cudnn/*/*.c)
list(REMOVE_ITEM cudnn_sources ${CMAKE_CURRENT_SOURCE_DIR}/cudnn/release.c)
add_library(sim_cudnn OBJECT os.c client.c ${cudnn_sources})
add_library(sim_sibling OBJECT sibling.c)

file(GLOB export_lists cudnn/*.exports)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${export_lists})

function(sim_exports version result)
  foreach(list_file ${export_lists})
    file(STRINGS ${list_file} lines REGEX "^[0-9]")
    foreach(line ${lines})
      string(REGEX MATCH "^([0-9]+) +([0-9]+) +(.*)" line "${line}")
      if(NOT version LESS CMAKE_MATCH_1 AND NOT version GREATER CMAKE_MATCH_2)
        string(REGEX MATCHALL "[^ ]+" names "${CMAKE_MATCH_3}")
        list(APPEND all ${names})
      endif()
    endforeach()
  endforeach()
  string(REGEX REPLACE "(cudnn)?([A-Z][^;]*)" "cudnn\\2" all "${all}")
  set(${result} "${all}" PARENT_SCOPE)
endfunction()

function(sim_release folder major minor patch cudart)
  set(target sim_${folder})
  math(EXPR version "${major} * 100 + ${minor}")
  sim_library(${target} ${folder} libcudnn.so.${major} cudnn64_${major}.dll cudnn/release.c
              $<TARGET_OBJECTS:sim_cudnn>)
  target_compile_definitions(${target} PRIVATE SIM_VERSION=${version} SIM_PATCH=${patch}
                             SIM_CUDART=${cudart})
  sim_exports(${version} names)
  if(WIN32)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${folder}.def)
    string(REPLACE ";" "\n" names "EXPORTS;${names};")
    target_link_libraries(${target} PRIVATE ${script})
  else()
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${folder}.map)
    set(names "libcudnn.so.${major} { global: ${names}; local: *; };\n")
    target_link_libraries(${target} PRIVATE -Wl,--version-script=${script})
  endif()
  file(WRITE ${script}.new "${names}")
  configure_file(${script}.new ${script} COPYONLY)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${script})
endfunction()

function(sim_siblings major cuda)
  foreach(part ${ARGN})
    sim_library(sim_${major}_${part} cudnn-${major} libcudnn_${part}.so.${major}
                cudnn_${part}64_${major}.dll $<TARGET_OBJECTS:sim_sibling>)
  endforeach()
  sim_library(sim_${major}_cublasLt cudnn-${major} libcublasLt.so.${cuda} cublasLt64_${cuda}.dll
              os.c blas_lt.c)
endfunction()

sim_release(cudnn-5 5 1 10 8000)
sim_release(cudnn-6 6 0 21 8000)
sim_release(cudnn-7 7 6 5 10020)
sim_release(cudnn-8 8 9 7 12020)
sim_release(cudnn-9 9 19 0 13010)
sim_siblings(8 12 ops_infer ops_train cnn_infer cnn_train adv_infer adv_train)
sim_siblings(9 13 graph ops cnn adv heuristic engines_precompiled engines_runtime_compiled)

add_library(sim_cublas OBJECT os.c client.c cublas/handle.c cublas/calls.c cublas/product.c)
set_target_properties(sim_cublas PROPERTIES C_VISIBILITY_PRESET hidden)

# The simulated NVRTC is built only where there is a real one for it to call.
if(NOT WIN32)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/real-nvrtc OUTPUT_VARIABLE real_nvrtc
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
set(SIM_NVRTC_CACHE ${CMAKE_BINARY_DIR}/nvrtc-cache CACHE PATH "Compiled PTX, which builds can share")
if(real_nvrtc)
  add_library(sim_nvrtc OBJECT os.c client.c nvrtc/program.c nvrtc/real.c nvrtc/cache.c)
  set_target_properties(sim_nvrtc PROPERTIES C_VISIBILITY_PRESET hidden)
  target_compile_definitions(sim_nvrtc PRIVATE _GNU_SOURCE SIM_REAL_NVRTC="${real_nvrtc}"
                             SIM_NVRTC_CACHE="${SIM_NVRTC_CACHE}")
endif()

# The cuBLAS and the NVRTC of one CUDA release, with the endings of their file names.
function(sim_toolkit folder cuda cublas nvrtc)
  string(REPLACE "." "" digits ${cublas})
  sim_library(sim_${folder}_cublas ${folder} libcublas.so.${cublas} cublas64_${digits}.dll
              cublas/release.c $<TARGET_OBJECTS:sim_cublas>)
  target_compile_definitions(sim_${folder}_cublas PRIVATE SIM_CUDA=${cuda})
  if(real_nvrtc)
    sim_library(sim_${folder}_nvrtc ${folder} libnvrtc.so.${nvrtc} "" nvrtc/release.c
                $<TARGET_OBJECTS:sim_nvrtc>)
    target_compile_definitions(sim_${folder}_nvrtc PRIVATE SIM_CUDA=${cuda})
  endif()
endfunction()

sim_toolkit(cudnn-5 8000 8.0 8.0)
sim_toolkit(cudnn-6 8000 8.0 8.0)
sim_toolkit(cudnn-7 10020 10 10.2)
sim_toolkit(cudnn-8 12020 12 12)
sim_toolkit(cudnn-9 13010 13 13)

# Over a real install, the siblings are links to the real ones, and the loader must open them.
function(sim_over_real library major minor companions)
  set(folder real-${major}.${minor})
  sim_release(${folder} ${major} ${minor} 0 0)
  target_compile_definitions(sim_${folder} PRIVATE SIM_REAL_LIBRARY="${library}")
  file(MAKE_DIRECTORY ${sim_output}/${folder})
  get_filename_component(real_folder ${library} DIRECTORY)
  file(GLOB siblings ${real_folder}/libcudnn_*.so.${major} ${companions}/libcublas*.so.??
       ${companions}/libnvrtc.so.??)
  foreach(sibling ${siblings})
    get_filename_component(name ${sibling} NAME)
    execute_process(COMMAND ${CMAKE_COMMAND} -E create_symlink ${sibling}
                    ${sim_output}/${folder}/${name})
  endforeach()
endfunction()

if(CUDNNX_REAL_CUDNN AND NOT WIN32)
  # For the product alone. Under their usual SONAMEs, a real cuDNN would take them for its own.
  set(soname_prefix simulated-)
  sim_toolkit(toolkit-7 10020 10 10.2)
  sim_toolkit(toolkit-8 12020 12 12)
  sim_toolkit(toolkit-9 13010 13 13)
  unset(soname_prefix)

  file(GLOB libraries ${CUDNNX_REAL_CUDNN}/cudnn-*/lib/libcudnn.so.*.*.*)
  foreach(library ${libraries})
    get_filename_component(folder ${library} DIRECTORY)
    string(REGEX MATCH "([0-9]+)\\.([0-9]+)\\.[0-9]+$" match ${library})
    sim_over_real(${library} ${CMAKE_MATCH_1} ${CMAKE_MATCH_2} ${folder})
  endforeach()
  # A wheel's file names give only the major version.
  file(GLOB wheels ${CUDNNX_REAL_CUDNN}/wheel-9.*/nvidia)
  foreach(wheel ${wheels})
    string(REGEX MATCH "([0-9]+)/nvidia$" match ${wheel})
    sim_over_real(${wheel}/cudnn/lib/libcudnn.so.9 9 ${CMAKE_MATCH_1} ${wheel}/cu13/lib)
  endforeach()
endif()
