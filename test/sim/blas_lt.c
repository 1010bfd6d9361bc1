/* Stands for cuBLASLt, of which only the version is asked. */
#include "os.h"

SIM_EXPORT size_t cublasLtGetVersion(void) {
  return (size_t)sim_setting("SIM_CUBLAS_VERSION", 120000);
}
