#include "ops/peers.h"

#include "cuda/event.h"

enum { CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED = 704, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED = 705 };

static cx_status open_pair(cx_context *context, int device, int other, cx_stream_context **own,
                           cx_stream_context **peer) {
  CX_TRY(cx_context_stream(context, device, own));
  return cx_context_stream(context, other, peer);
}

static void remember(cx_context *context, int device, int other, bool on) {
  uint64_t bit = UINT64_C(1) << other;
  context->peers_known[device] |= bit;
  context->peers_on[device] = (context->peers_on[device] & ~bit) | (on ? bit : 0);
}

/* Another thread may have done it already. */
cx_status cx_set_peer_access(cx_context *context, int device, int other, bool on) {
  cx_stream_context *own, *peer;
  int possible;
  bool pushed;
  if (device == other)
    return on ? CX_OK : cx_fail(CX_BAD_INPUT, "a GPU always reaches its own memory");
  CX_TRY(open_pair(context, device, other, &own, &peer));
  const cx_device *from = &own->stream.device, *to = &peer->stream.device;
  CX_TRY(CX_CUDA(DeviceCanAccessPeer, &possible, from->handle, to->handle));
  if (on && !possible)
    return cx_fail(CX_UNSUPPORTED, "gpu %d cannot reach gpu %d's memory", device + 1, other + 1);
  CX_TRY(cx_device_enter(from, &pushed));
  unsigned status = on         ? cx_cuda->CtxEnablePeerAccess(to->context, 0)
                    : possible ? cx_cuda->CtxDisablePeerAccess(to->context)
                               : 0;
  cx_device_leave(pushed);
  if (status != (on ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED))
    CX_TRY(cx_driver_check(cx_cuda, status, "changing peer access"));
  remember(context, device, other, on);
  return CX_OK;
}

/* Turning it on also fails where a GPU has too many peers. */
cx_status cx_peer_access(cx_context *context, int device, int other, bool *on) {
  cx_stream_context *own, *peer;
  CX_TRY(open_pair(context, device, other, &own, &peer));
  if (!(context->peers_known[device] >> other & 1))
    remember(context, device, other, cx_set_peer_access(context, device, other, true) == CX_OK);
  *on = context->peers_on[device] >> other & 1;
  return CX_OK;
}

cx_status cx_follow_peer(cx_context *context, int device, int other) {
  cx_stream_context *own, *peer;
  bool on;
  CX_TRY(cx_peer_access(context, device, other, &on));
  if (!on) return cx_fail(CX_BAD_INPUT, "gpu %d has no access to gpu %d", device + 1, other + 1);
  CX_TRY(open_pair(context, device, other, &own, &peer));
  return cx_stream_wait_stream(&own->stream, &peer->stream);
}

/* Where one stream cannot be made to wait for the other, the host does. */
static cx_status lead(cx_stream *leader, const cx_stream *follower) {
  return cx_stream_wait_stream(follower, leader) == CX_OK ? CX_OK
                                                          : cx_device_synchronize(&leader->device);
}

cx_status cx_lead_peer(cx_context *context, int device, int other) {
  cx_stream_context *own, *peer;
  CX_TRY(open_pair(context, device, other, &own, &peer));
  return lead(&own->stream, &peer->stream);
}

/* The source's context is current. Without peer access, the driver goes through the host. */
static cx_status send(cx_stream_context *source, const cx_view *from, cx_stream *target, void *to) {
  cx_stream *stream = &source->stream;
  cx_view dense = *from;
  if (!cx_is_contiguous(from)) {
    CX_TRY(cx_scratch_like(stream, from, false, &dense));
    CX_TRY(source->backend->copy(source, from, &dense));
  }
  CX_TRY(cx_stream_wait_stream(stream, target));
  CX_TRY(CX_CUDA(MemcpyPeerAsync, (uintptr_t)to, target->device.context, (uintptr_t)dense.data,
                 stream->device.context, cx_bytes(from), stream->handle));
  /* Until the copy has run, the target must neither read nor reuse what it writes. */
  return lead(stream, target);
}

static cx_status receive(cx_stream_context *source, const cx_view *from, cx_stream_context *target,
                         const cx_view *to) {
  cx_view dense = *to;
  cx_scope scope;
  bool staged = from->type != to->type || !cx_is_contiguous(to);
  if (staged) CX_TRY(cx_scratch_like(&target->stream, from, false, &dense));
  CX_TRY(cx_scope_begin(&scope, &source->stream));
  CX_TRY(cx_scope_end(&scope, send(source, from, &target->stream, dense.data)));
  return staged ? target->backend->copy(target, &dense, to) : CX_OK;
}

cx_status cx_copy_between_gpus(cx_context *context, const cx_view *from, const cx_view *to) {
  cx_stream_context *source, *target;
  cx_scope scope;
  bool direct;
  CX_TRY(cx_peer_access(context, from->device, to->device, &direct));
  CX_TRY(open_pair(context, from->device, to->device, &source, &target));
  CX_TRY(cx_scope_begin(&scope, &target->stream));
  return cx_scope_end(&scope, receive(source, from, target, to));
}
