/* How a simulated library reaches the simulated driver. */
#include "os.h"
#include "services.h"

const sim_services *sim_driver(void) {
  static const sim_services *_Atomic services;
  const sim_services *found = services;
  if (found) return found;
  void *library = sim_open_library(SIM_DRIVER_FILE);
  void *entry = library ? sim_find_symbol(library, "simServices") : NULL;
  if (!entry) return NULL;
  found = ((const sim_services *(*)(void))entry)();
  services = found;
  return found;
}
