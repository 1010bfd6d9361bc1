/* Every NVRTC function that cudnnx calls. Define the macro, then include this list:
 *   CX_NVRTC_FUNCTION(first CUDA release, result, name without "nvrtc", (parameters)) */
/* clang-format off */
CX_NVRTC_FUNCTION(0, unsigned, Version, (int *major, int *minor))
CX_NVRTC_FUNCTION(0, const char *, GetErrorString, (unsigned status))
CX_NVRTC_FUNCTION(11020, unsigned, GetNumSupportedArchs, (int *count))
CX_NVRTC_FUNCTION(11020, unsigned, GetSupportedArchs, (int *archs))
CX_NVRTC_FUNCTION(0, unsigned, CreateProgram,
  (nvrtcProgram *program, const char *source, const char *name, int header_count, const char *const *headers, const char *const *header_names))
CX_NVRTC_FUNCTION(0, unsigned, DestroyProgram, (nvrtcProgram *program))
CX_NVRTC_FUNCTION(0, unsigned, AddNameExpression, (nvrtcProgram, const char *expression))
CX_NVRTC_FUNCTION(0, unsigned, CompileProgram, (nvrtcProgram, int option_count, const char *const *options))
CX_NVRTC_FUNCTION(0, unsigned, GetProgramLogSize, (nvrtcProgram, size_t *bytes))
CX_NVRTC_FUNCTION(0, unsigned, GetProgramLog, (nvrtcProgram, char *log))
CX_NVRTC_FUNCTION(0, unsigned, GetLoweredName, (nvrtcProgram, const char *expression, const char **name))
CX_NVRTC_FUNCTION(0, unsigned, GetPTXSize, (nvrtcProgram, size_t *bytes))
CX_NVRTC_FUNCTION(0, unsigned, GetPTX, (nvrtcProgram, char *ptx))
CX_NVRTC_FUNCTION(11010, unsigned, GetCUBINSize, (nvrtcProgram, size_t *bytes))
CX_NVRTC_FUNCTION(11010, unsigned, GetCUBIN, (nvrtcProgram, char *cubin))
/* clang-format on */
#undef CX_NVRTC_FUNCTION
