static CX_INLINE void TYPED(finish_line)(const cx_conv *conv, int64_t channel, int64_t offset,
                                         int64_t count) {
  real *restrict result = (real *)cx_conv_result(conv)->data + offset;
  real bias = conv->bias.data ? ((const real *)conv->bias.data)[channel] : 0;
  real lowest = conv->relu ? 0 : -(real)INFINITY;
  const real *residual = conv->residual.data;
  for (int64_t i = 0; i < count; i++) {
    real value = result[i] + bias;
    if (residual) value += residual[offset + i];
    result[i] = lowest > value ? lowest : value; /* in this order a NaN stays */
  }
}

CX_KERNEL static void TYPED(finish)(const cx_conv *conv, const cx_slab *slab) {
  for (int64_t p = 0; p < slab->planes; p++)
    TYPED(finish_line)(conv, slab->channel + p, slab->offset + p * slab->plane, slab->count);
}

CX_KERNEL static void TYPED(store)(const cx_conv *conv, const cx_slab *slab, const void *sums,
                                   int64_t pitch, int64_t step) {
  real alpha = (real)conv->alpha, beta = (real)conv->beta;
  int64_t count = slab->count;
  for (int64_t p = 0; p < slab->planes; p++) {
    int64_t offset = slab->offset + p * slab->plane;
    real *restrict result = (real *)cx_conv_result(conv)->data + offset;
    const real *restrict line = (const real *)sums + p * pitch;
    if (beta != 0)
      for (int64_t i = 0; i < count; i++) result[i] = alpha * line[i * step] + beta * result[i];
    else if (step == 1)
      for (int64_t i = 0; i < count; i++) result[i] = alpha * line[i];
    else
      for (int64_t i = 0; i < count; i++) result[i] = alpha * line[i * step];
    if (has_epilogue(conv)) TYPED(finish_line)(conv, slab->channel + p, offset, count);
  }
}

/* In pieces, since each is read once for every plane. */
static void TYPED(store_packets)(const cx_conv *conv, const cx_slab *slab, const void *sums) {
  cx_slab piece = *slab;
  for (int64_t done = 0; done < slab->count; done += PACKETS_IN_CACHE) {
    piece.offset = slab->offset + done;
    piece.count = cx_min(PACKETS_IN_CACHE, slab->count - done);
    TYPED(store)(conv, &piece, (const packet *)sums + done, 1, PACKET_SIZE);
  }
}

/* Spare places in a packet repeat the last plane. */
CX_KERNEL static void TYPED(load_packets)(const void *data, const cx_slab *slab, void *packets) {
  const real *planes[PACKET_SIZE];
  for (int64_t p = 0; p < PACKET_SIZE; p++)
    planes[p] = (const real *)data + slab->offset + cx_min(p, slab->planes - 1) * slab->plane;
  for (int64_t i = 0, count = slab->count; i < count; i++) {
    real gathered[PACKET_SIZE];
    for (int64_t p = 0; p < PACKET_SIZE; p++) gathered[p] = planes[p][i];
    ((packet *)packets)[i] = *(const packet *)gathered;
  }
}
