# Writes the files in SOURCES into the C file OUTPUT, for NVRTC to compile at run time.
set(rows "")
foreach(path ${SOURCES})
  get_filename_component(name ${path} NAME)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")
  string(APPEND rows "{\"kernels/${name}\", (const char *)(const unsigned char[]){${bytes}0}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"cuda/jit_compile.h\"\n"
     "const cx_source cx_kernel_sources[] = {\n${rows}{0, 0}};\n")
