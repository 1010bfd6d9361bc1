/* Every location in which cuDNN, cuBLAS or NVRTC is known to be installed. Data for places.c alone.
 */
#ifndef CX_LOADER_SEARCH_LOCATIONS_H
#define CX_LOADER_SEARCH_LOCATIONS_H

#include <stddef.h>

#include "loader/search/places.h"

/* What a folder is. Each shape but the first stands for the folders that `shapes` puts below it. */
typedef enum { LIBRARIES, PREFIX, PACKAGES, PYTHON, ANYTHING } shape;

/* How a root's text gives folders. */
typedef enum {
  FIXED,         /* it is the folder */
  VARIABLE,      /* it names a variable that holds one */
  VARIABLE_LIST, /* ... or a list of them */
  VARIABLES,     /* it starts the names of such variables */
  MODULE,        /* it names a package, whose variables may hold one: see `module_suffixes` */
  LOADER_CONFIG, /* it is a file in the format of ld.so.conf */
  CONDA_LIST,    /* it names a variable that holds the home folder, where conda lists its own */
  MAPPED         /* it starts the name of a library in the process, whose folder is meant */
} root_kind;

typedef struct {
  shape whole;
  shape inner;
  const char *pattern;
} shape_rule;

typedef struct {
  cx_group group;
  root_kind kind;
  const char *root;
  const char *pattern; /* below the root */
  shape shape;
  const char *source; /* NULL for the variable's name */
} location;

/* clang-format off */
static const shape_rule shapes[] = {
  {ANYTHING, PYTHON, ""},
  {ANYTHING, PACKAGES, ""},
  {PYTHON, PREFIX, ""},
  {PREFIX, LIBRARIES, ""},
#ifdef _WIN32
  {PYTHON, PREFIX, "Library"},
  {PYTHON, PACKAGES, "Lib/site-packages"},
  {PREFIX, LIBRARIES, "bin"},
  {PREFIX, LIBRARIES, "bin/x64"},
  {PREFIX, LIBRARIES, "bin/arm64"},
  {PREFIX, LIBRARIES, "bin/1*"}, /* NVIDIA's installer: a folder for each CUDA release */
  {PREFIX, LIBRARIES, "bin/1*/x64"},
  {PREFIX, LIBRARIES, "lib/1*/x64"},
  {PREFIX, LIBRARIES, "lib/1*/x86_64"},
  {PREFIX, LIBRARIES, "lib/x64"},
  {PACKAGES, LIBRARIES, "nvidia/cu*/bin"},
  {PACKAGES, LIBRARIES, "nvidia/cu*/bin/x86_64"},
  {PACKAGES, LIBRARIES, "ctranslate2"},
#else
  {ANYTHING, LIBRARIES, "bin"},
  {PYTHON, PACKAGES, "lib/python*/site-packages"},
  {PYTHON, PACKAGES, "lib/python*/dist-packages"},
  {PYTHON, PACKAGES, "lib64/python*/site-packages"},
  {PREFIX, LIBRARIES, "lib"},
  {PREFIX, LIBRARIES, "lib64"},
  {PREFIX, LIBRARIES, "libx64"},
  {PREFIX, LIBRARIES, "lib/x64"},
  {PREFIX, LIBRARIES, "lib/x86_64"},
  {PREFIX, LIBRARIES, "lib/*-linux-gnu"},
  {PREFIX, LIBRARIES, "targets/*-linux/lib"},
  {PACKAGES, LIBRARIES, "nvidia/cu*/lib"}, /* cudnn, cudnn_jit, cu13 */
#endif
  {PACKAGES, LIBRARIES, "*/lib"}, /* torch, cudnn */
  {PACKAGES, LIBRARIES, "*.libs"},
  {PACKAGES, LIBRARIES, "paddle/libs"},
};

static const location locations[] = {
  {CX_GROUP_SEARCH_PATH, VARIABLE_LIST, "CUDNNX_SEARCH_PATH", "", ANYTHING, NULL},

  {CX_GROUP_ENVIRONMENT, VARIABLE, "VIRTUAL_ENV", "", PYTHON, NULL},
  {CX_GROUP_ENVIRONMENT, VARIABLE, "CONDA_PREFIX", "", PYTHON, NULL},

  {CX_GROUP_TOOLKIT, MODULE, "cudnn", "", PREFIX, NULL},
  {CX_GROUP_TOOLKIT, MODULE, "cuda", "", PREFIX, NULL},
  {CX_GROUP_TOOLKIT, MODULE, "cudatoolkit", "", PREFIX, NULL},
  {CX_GROUP_TOOLKIT, MODULE, "cuda_toolkit", "", PREFIX, NULL},
  {CX_GROUP_TOOLKIT, VARIABLE, "EBROOTCUDNN", "", PREFIX, NULL}, /* EasyBuild */
  {CX_GROUP_TOOLKIT, VARIABLES, "EBROOTCUDA", "", PREFIX, NULL},
  {CX_GROUP_TOOLKIT, VARIABLE, "SPACK_ENV", ".spack-env/view", PREFIX, NULL},
  {CX_GROUP_TOOLKIT, VARIABLE, "NVHPC_ROOT", "cuda/*", PREFIX, NULL},
  {CX_GROUP_TOOLKIT, VARIABLE, "NVHPC_ROOT", "math_libs/*", PREFIX, NULL},
  {CX_GROUP_TOOLKIT, VARIABLE_LIST, "TF_CUDA_PATHS", "", PREFIX, NULL},
  {CX_GROUP_TOOLKIT, VARIABLE_LIST, "CMAKE_PREFIX_PATH", "", PREFIX, NULL}, /* `spack load` sets it */
  {CX_GROUP_TOOLKIT, VARIABLE_LIST, "CMAKE_LIBRARY_PATH", "", LIBRARIES, NULL},
  {CX_GROUP_TOOLKIT, VARIABLE_LIST, "LIBRARY_PATH", "", LIBRARIES, NULL},
  {CX_GROUP_TOOLKIT, VARIABLE_LIST, "LD_RUN_PATH", "", LIBRARIES, NULL},
  {CX_GROUP_TOOLKIT, VARIABLE, "CUDACXX", "../..", PREFIX, NULL}, /* CMake's names for nvcc */
  {CX_GROUP_TOOLKIT, VARIABLE, "CUDA_NVCC_EXECUTABLE", "../..", PREFIX, NULL},
  {CX_GROUP_TOOLKIT, VARIABLE, "CUDNN_INCLUDE_DIR", "..", PREFIX, NULL},

  {CX_GROUP_USER, VARIABLE_LIST, "PYTHONPATH", "", PACKAGES, NULL},
  {CX_GROUP_USER, VARIABLE, "CONDA_EXE", "../..", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "CONDA_EXE", "../../envs/*", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "MAMBA_ROOT_PREFIX", "envs/*", PYTHON, "conda"},
#ifdef _WIN32
  {CX_GROUP_LOADER_PATH, VARIABLE_LIST, "PATH", "", LIBRARIES, NULL},

  {CX_GROUP_SYSTEM, VARIABLE, "SystemRoot", "System32", LIBRARIES, "system"},
  {CX_GROUP_SYSTEM, VARIABLE, "ProgramW6432", "NVIDIA/CUDNN/v*", PREFIX, "installer"},
  {CX_GROUP_SYSTEM, VARIABLE, "ProgramFiles", "NVIDIA/CUDNN/v*", PREFIX, "installer"},
  {CX_GROUP_SYSTEM, VARIABLES, "CUDA_PATH_V", "", PREFIX, "toolkit"},
  {CX_GROUP_SYSTEM, VARIABLE, "ProgramFiles", "NVIDIA GPU Computing Toolkit/CUDA/v*", PREFIX, "toolkit"},
  {CX_GROUP_SYSTEM, FIXED, "C:\\", "CUDA", PREFIX, "toolkit"},
  {CX_GROUP_SYSTEM, MAPPED, "cudart64_", "", LIBRARIES, "toolkit"},

  {CX_GROUP_USER, VARIABLE, "APPDATA", "Python/Python*/site-packages", PACKAGES, "pip"},
  {CX_GROUP_USER, VARIABLE, "PYTHONUSERBASE", "Python*/site-packages", PACKAGES, "pip"},
  {CX_GROUP_USER, VARIABLE, "APPDATA", "Python/Library", PREFIX, "pip"},
  {CX_GROUP_USER, VARIABLE, "LOCALAPPDATA", "Programs/Python/Python*", PYTHON, "pip"},
  {CX_GROUP_USER, VARIABLE, "ProgramFiles", "Python*", PYTHON, "pip"},
  {CX_GROUP_USER, CONDA_LIST, "USERPROFILE", "", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "USERPROFILE", ".conda/envs/*", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "USERPROFILE", "*conda3", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "USERPROFILE", "*conda3/envs/*", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "USERPROFILE", "miniforge3/envs/*", PYTHON, "conda"},
#else
  {CX_GROUP_LOADER_PATH, VARIABLE_LIST, "LD_LIBRARY_PATH", "", LIBRARIES, NULL},

  {CX_GROUP_SYSTEM, LOADER_CONFIG, "/etc/ld.so.conf", "", LIBRARIES, "system"},
  {CX_GROUP_SYSTEM, FIXED, "/usr", "", PREFIX, "system"},
  {CX_GROUP_SYSTEM, FIXED, "/usr/local", "", PREFIX, "system"},
  {CX_GROUP_SYSTEM, FIXED, "/usr/local", "cudnn*", PREFIX, "system"},
  {CX_GROUP_SYSTEM, FIXED, "/usr/local", "cuda*", PREFIX, "toolkit"},
  {CX_GROUP_SYSTEM, FIXED, "/opt", "cuda*", PREFIX, "toolkit"},
  {CX_GROUP_SYSTEM, FIXED, "/usr/lib", "cuda", PREFIX, "toolkit"},
  {CX_GROUP_SYSTEM, FIXED, "/usr/lib", "nvidia-cuda-toolkit", PREFIX, "toolkit"},
  {CX_GROUP_SYSTEM, FIXED, "/usr/share", "cuda", PREFIX, "toolkit"},
  {CX_GROUP_SYSTEM, VARIABLE_LIST, "PATH", "../nvvm/..", PREFIX, "toolkit"}, /* that of ptxas */
  {CX_GROUP_SYSTEM, MAPPED, "libcudart.so", "", LIBRARIES, "toolkit"},

  {CX_GROUP_USER, VARIABLE, "PYTHONUSERBASE", "", PYTHON, "pip"},
  {CX_GROUP_USER, VARIABLE, "HOME", ".local", PYTHON, "pip"},
  {CX_GROUP_USER, VARIABLE_LIST, "PATH", "../lib/python*/site-packages", PACKAGES, "pip"},
  {CX_GROUP_USER, FIXED, "/usr/local", "", PYTHON, "pip"},
  {CX_GROUP_USER, FIXED, "/usr", "", PYTHON, "pip"},
  {CX_GROUP_USER, VARIABLE, "HOME", ".pyenv/versions/*", PYTHON, "pip"},
  {CX_GROUP_USER, VARIABLE, "HOME", ".virtualenvs/*", PYTHON, "pip"},
  {CX_GROUP_USER, VARIABLE, "HOME", "*venv", PYTHON, "pip"},
  {CX_GROUP_USER, CONDA_LIST, "HOME", "", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "HOME", ".conda/envs/*", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "HOME", "*conda3", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "HOME", "*conda3/envs/*", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "HOME", "miniforge3", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "HOME", "miniforge3/envs/*", PYTHON, "conda"},
  {CX_GROUP_USER, VARIABLE, "HOME", "micromamba/envs/*", PYTHON, "conda"},
  {CX_GROUP_USER, FIXED, "/opt", "conda", PYTHON, "conda"},
  {CX_GROUP_USER, FIXED, "/opt", "conda/envs/*", PYTHON, "conda"},
#endif
};

/* Cluster modules and CMake's finders call their variables [SITE_]PACKAGE[_]SUFFIX, in any case:
 * CUDNN_ROOT, CUDAToolkit_ROOT, TACC_CUDNN_DIR. */
static const char *module_suffixes[] = {
  "root", "root_dir", "home", "dir", "path", "base", "prefix", "install_dir", "install_path", "bin_path",
  "lib", "libdir", "lib_dir", "lib_path", "library", "library_dir", "library_path",
};

/* From a library's folder to those of the CUDA libraries that were installed with it. */
static const char *const near_patterns[] = {
  "",
#ifdef _WIN32
  "../../../nvidia/cu*/bin",               /* from a wheel to its neighbours */
  "../../../nvidia/cu*/bin/x86_64",
  "../../../site-packages/nvidia/cu*/bin", /* from a package that bundles cuDNN */
  "../../../nvidia/../../../Library/bin",  /* from a wheel to its environment */
#else
  "../../../nvidia/cu*/lib",               /* from a wheel to its neighbours */
  "../../../site-packages/nvidia/cu*/lib", /* from a package that bundles cuDNN */
  "../../../dist-packages/nvidia/cu*/lib",
  "../../site-packages/nvidia/cu*/lib",
  "../../../nvidia/../../../../lib",       /* from a wheel to its environment */
  "../targets/*-linux/lib",                /* within a conda environment or a toolkit */
  "python*/site-packages/nvidia/cu*/lib",
#endif
};

/* Searched by the system loader after its variable and its configuration. */
static const char *const default_loader_folders[] = {
  "/usr/lib64", "/usr/lib", "/usr/lib/wsl/lib", "/run/opengl-driver/lib",
};
/* clang-format on */

#endif
