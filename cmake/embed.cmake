# Writes the files of ROOT/kernels into the C file OUTPUT, for NVRTC to compile at run time.
file(GLOB names RELATIVE ${ROOT} ${ROOT}/kernels/*.h ${ROOT}/kernels/*.cuh ${ROOT}/kernels/*.cu)
set(rows "")
foreach(name ${names})
  file(READ ${ROOT}/${name} bytes HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")
  string(APPEND rows "{\"${name}\", (const char *)(const unsigned char[]){${bytes}0}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"cuda/jit_compile.h\"\n"
     "const cx_source cx_kernel_sources[] = {\n${rows}{0, 0}};\n")
