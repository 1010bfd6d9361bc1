/* Includes CX_TEMPLATE once for float and once for double: see kernel.h. It has no guard. */
#include "backends/cpu/kernel.h"

#ifdef CX_TEMPLATE

#define packet TYPED(cx_packet)
#define PACKET_SIZE ((int64_t)(sizeof(packet) / sizeof(real)))

#define real float
#define REAL_TYPE CX_FLOAT
#define TYPED(name) name##_float
#include CX_TEMPLATE
#undef real
#undef REAL_TYPE
#undef TYPED

#define real double
#define REAL_TYPE CX_DOUBLE
#define TYPED(name) name##_double
#include CX_TEMPLATE
#undef real
#undef REAL_TYPE
#undef TYPED

#undef packet
#undef PACKET_SIZE
#undef CX_TEMPLATE

#endif
