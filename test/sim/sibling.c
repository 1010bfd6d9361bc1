/* Stands for a sub-library: a loader only needs to find and open these. */
#include "os.h"

SIM_EXPORT int simSibling(void) {
  return 0;
}
