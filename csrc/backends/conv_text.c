#include "backends/conv.h"

#include <stdio.h>

static cx_text spatial_text(const cx_conv *conv, const int *values) {
  int64_t wide[CX_MAX_SPATIAL] = {values[0], values[1], values[2]};
  return cx_sizes_text(conv->x.rank - 2, wide);
}

cx_conv_text cx_describe_conv(const cx_conv *conv) {
  static const char *const passes[] = {"forward", "data gradient", "filter gradient"};
  const cx_conv_geometry *geometry = &conv->geometry;
  cx_conv_text out;
  snprintf(out.text, sizeof out.text,
           "%s %s, input %s, weight %s, output %s, stride %.32s, pad %.32s, dilation %.32s, "
           "groups %d",
           cx_type_name(conv->x.type), passes[conv->pass], cx_shape(&conv->x).text,
           cx_shape(&conv->w).text, cx_shape(&conv->y).text,
           spatial_text(conv, geometry->stride).text, spatial_text(conv, geometry->pad).text,
           spatial_text(conv, geometry->dilation).text, geometry->groups);
  return out;
}
