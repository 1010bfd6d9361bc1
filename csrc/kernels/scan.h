/* The parameters of scan.cu. */
#ifndef CX_KERNELS_SCAN_H
#define CX_KERNELS_SCAN_H

#include "kernels/common.h"

enum { CX_SCAN_THREADS = 128, CX_SCAN_PACKET = 4 };

/* The arrays are dense, [outer][length][inner], and each line along `length` is cut into parts. */
typedef struct {
  const void *from;
  void *to; /* null to write only the totals */
  /* Doubles or longs, [outer][parts][inner]: each part's total. With `to` they are read, and must
   * have been scanned. Null where a line is one part. */
  void *totals;
  int64_t count; /* of all the lines' parts */
  int64_t length, inner, parts, part_length;
} cx_scan_parameters;

#endif
