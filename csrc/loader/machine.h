/* The driver and the GPUs, learnt without initialising CUDA in this process. */
#ifndef CX_LOADER_MACHINE_H
#define CX_LOADER_MACHINE_H

#include "loader/driver.h"
#include "loader/search/probe.h"

typedef struct {
  cx_driver_state state;
  const char *driver_path; /* NULL if there is none */
  const char *reason;      /* why it is not ready */
  int driver_version;      /* 13000 for CUDA 13.0; 0 if unknown */
  struct {
    cx_gpu *at;
    int count;
  } gpus;
} cx_machine;

cx_machine cx_machine_inspect(cx_prober *prober, bool afresh);
cx_machine cx_machine_from(cx_arena *arena, const cx_record *answer);
/* All that a library's fit depends on, as a record's lines with commas between them. */
const char *cx_machine_summary(cx_arena *arena, const cx_machine *machine);

/* NULL, or why this driver cannot run what was built for that CUDA release. */
const char *cx_driver_refusal(cx_arena *arena, int driver, int cuda);

/* What the probe runs. `file` may be empty. */
void cx_probe_driver(cx_arena *arena, const char *file, cx_record *answer);

#endif
