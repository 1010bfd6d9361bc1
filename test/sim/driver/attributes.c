/* The properties of a simulated GPU. Its limits are those of the CUDA programming guide. */
#include "driver.h"

/* The most shared memory that one block can have, if its function asks. */
int shared_memory_limit(int capability) {
  int kib = capability < 70                        ? 48
            : capability == 75                     ? 64
            : capability < 80                      ? 96
            : capability == 80 || capability == 87 ? 163
            : capability < 90 || capability >= 120 ? 99
                                                   : 227;
  return kib << 10;
}

static int multiprocessor_threads(int capability) {
  if (capability == 75) return 1024;
  return (capability > 80 && capability < 90) || capability >= 110 ? 1536 : 2048;
}

static int multiprocessor_shared_memory(int capability) {
  if (capability >= 70) return shared_memory_limit(capability) + (capability >= 80 ? 1024 : 0);
  return (capability == 52 || capability == 61 ? 96 : 64) << 10;
}

SIM_EXPORT int cuDeviceGetAttribute(int *value, int attribute, int device) {
  ENTER(NEEDS_INIT);
  TRY(check_device(device));
  int capability = gpus[device].capability;
  const int known[][2] = {
      {1, MAX_BLOCK_THREADS},                         /* MAX_THREADS_PER_BLOCK */
      {2, MAX_BLOCK_THREADS},                         /* MAX_BLOCK_DIM_X */
      {3, MAX_BLOCK_THREADS},                         /* MAX_BLOCK_DIM_Y */
      {4, MAX_BLOCK_DEPTH},                           /* MAX_BLOCK_DIM_Z */
      {5, INT32_MAX},                                 /* MAX_GRID_DIM_X */
      {6, MAX_GRID_HEIGHT},                           /* MAX_GRID_DIM_Y */
      {7, MAX_GRID_HEIGHT},                           /* MAX_GRID_DIM_Z */
      {8, PTX_MAX_STATIC_SHARED},                     /* MAX_SHARED_MEMORY_PER_BLOCK */
      {9, 65536},                                     /* TOTAL_CONSTANT_MEMORY */
      {10, 32},                                       /* WARP_SIZE */
      {11, INT32_MAX},                                /* MAX_PITCH */
      {12, 65536},                                    /* MAX_REGISTERS_PER_BLOCK */
      {13, 1000000},                                  /* CLOCK_RATE */
      {14, 512},                                      /* TEXTURE_ALIGNMENT */
      {15, 1},                                        /* GPU_OVERLAP */
      {16, 16},                                       /* MULTIPROCESSOR_COUNT */
      {17, 0},                                        /* KERNEL_EXEC_TIMEOUT */
      {18, 0},                                        /* INTEGRATED */
      {19, 1},                                        /* CAN_MAP_HOST_MEMORY */
      {20, 0},                                        /* COMPUTE_MODE */
      {21, 131072},                                   /* MAXIMUM_TEXTURE1D_WIDTH */
      {31, 1},                                        /* CONCURRENT_KERNELS */
      {32, 0},                                        /* ECC_ENABLED */
      {33, device + 1},                               /* PCI_BUS_ID */
      {34, 0},                                        /* PCI_DEVICE_ID */
      {35, 0},                                        /* TCC_DRIVER */
      {36, 1000000},                                  /* MEMORY_CLOCK_RATE */
      {37, 256},                                      /* GLOBAL_MEMORY_BUS_WIDTH */
      {38, 4 << 20},                                  /* L2_CACHE_SIZE */
      {39, multiprocessor_threads(capability)},       /* MAX_THREADS_PER_MULTIPROCESSOR */
      {40, 2},                                        /* ASYNC_ENGINE_COUNT */
      {41, 1},                                        /* UNIFIED_ADDRESSING */
      {50, 0},                                        /* PCI_DOMAIN_ID */
      {51, 32},                                       /* TEXTURE_PITCH_ALIGNMENT */
      {69, 1 << 27},                                  /* MAXIMUM_TEXTURE1D_LINEAR_WIDTH */
      {75, capability / 10},                          /* COMPUTE_CAPABILITY_MAJOR */
      {76, capability % 10},                          /* COMPUTE_CAPABILITY_MINOR */
      {81, multiprocessor_shared_memory(capability)}, /* MAX_SHARED_MEMORY_PER_MULTIPROCESSOR */
      {82, 65536},                                    /* MAX_REGISTERS_PER_MULTIPROCESSOR */
      {83, 0},                                        /* MANAGED_MEMORY */
      {84, 0},                                        /* MULTI_GPU_BOARD */
      {97, shared_memory_limit(capability)},          /* MAX_SHARED_MEMORY_PER_BLOCK_OPTIN */
  };
  if (attribute == 97 && driver_version() < 9000) return CU_INVALID_VALUE;
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    if (known[i][0] != attribute) continue;
    *value = known[i][1];
    return 0;
  }
  return misuse(CU_INVALID_VALUE, "the attribute is not simulated");
}
