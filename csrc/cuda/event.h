/* Ordering between streams, on one GPU or two. None of it needs a scope. */
#ifndef CX_CUDA_EVENT_H
#define CX_CUDA_EVENT_H

#include "cuda/stream.h"

/* A point in a stream's work. It keeps its GPU's context alive, and any thread may use it. */
typedef struct {
  cx_device device;
  CUevent handle; /* NULL before it is recorded, and after it is destroyed */
} cx_event;

cx_status cx_event_record(cx_event *event, const cx_stream *stream);
void cx_event_destroy(cx_event *event);

/* A GPU that has failed runs nothing more, so its events count as reached. */
bool cx_event_is_reached(const cx_event *event);
void cx_event_synchronize(const cx_event *event);

/* These make the stream's later work wait, and return at once. */
cx_status cx_stream_wait_event(const cx_stream *stream, const cx_event *event);
cx_status cx_stream_wait_stream(const cx_stream *stream, const cx_stream *other);

#endif
