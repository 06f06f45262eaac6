/* Streams, events and host functions. */
#include "simtopo/cuda/driver.h"

typedef struct {
    object_t object;
    context_t *context;
    mark_t mark;
} event_t;

stream_t *cu_new_stream(context_t *context, unsigned flags)
{
    stream_t *stream = cu_new_object(STREAM, sizeof *stream);
    stream->context = context;
    stream->flags = flags;
    wf_list_init(&stream->queue);
    wf_list_append(&cu.streams, &stream->node);
    return stream;
}

void cu_drop_streams(const context_t *context)
{
    wf_list_for_each (stream, &cu.streams, stream_t, node) {
        if (stream->context == context)
            cu_free_stream(stream);
    }
    for (object_t *object = cu.objects, *next; object; object = next) {
        next = object->hh.next;
        if (object->kind == EVENT && ((event_t *)object)->context == context)
            cu_free_object(object);
    }
}

static stream_t *stream_of_thread(context_t *context)
{
    wf_list_for_each (stream, &cu.streams, stream_t, node) {
        if (stream->context == context && stream->is_per_thread &&
            pthread_equal(stream->thread, pthread_self()))
            return stream;
    }
    stream_t *stream = cu_new_stream(context, CU_STREAM_DEFAULT);
    stream->is_per_thread = true;
    stream->thread = pthread_self();
    return stream;
}

static CUresult find_created(CUstream handle, stream_t **stream)
{
    *stream = cu_find_object(STREAM, (uintptr_t)handle);
    if (!*stream || (*stream)->is_destroyed)
        return BROKEN(INVALID_HANDLE, "%p is no living stream", handle);
    return CUDA_SUCCESS;
}

/* A stream brings its context along, so that only the default ones need a current one. */
CUresult cu_find_stream(CUstream handle, stream_t **stream)
{
    if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
        TRY(find_created(handle, stream));
        return (*stream)->context->sticky;
    }
    TRY(cu_check_current());
    context_t *context = cu_current();
    *stream = handle == CU_STREAM_PER_THREAD ? stream_of_thread(context) : context->legacy;
    return CUDA_SUCCESS;
}

static CUresult create_stream(CUstream *handle, unsigned flags)
{
    REQUIRE_RESULT(handle);
    REQUIRE(flags <= CU_STREAM_NON_BLOCKING, "the flags are unknown");
    *handle = HANDLE(cu_new_stream(cu_current(), flags));
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *handle, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    return create_stream(handle, flags);
}

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
    ENTER(NEEDS_CONTEXT);
    (void)priority;
    return create_stream(handle, flags);
}

CUresult cuStreamDestroy(CUstream handle)
{
    ENTER(NEEDS_INIT);
    stream_t *stream;
    TRY(find_created(handle, &stream));
    stream->is_destroyed = true;
    if (wf_list_is_empty(&stream->queue))
        cu_free_stream(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext *context)
{
    ENTER(NEEDS_INIT);
    stream_t *stream;
    REQUIRE_RESULT(context);
    TRY(cu_find_stream(handle, &stream));
    *context = HANDLE(stream->context);
    return CUDA_SUCCESS;
}

static CUresult query(const context_t *context, mark_t mark)
{
    bool is_done = cu_query(mark);
    return context->sticky || is_done ? context->sticky : CUDA_ERROR_NOT_READY;
}

static CUresult await(const context_t *context, mark_t mark)
{
    cu_wait(mark);
    return context->sticky;
}

/* Nothing is ever captured, so the mode is only kept. */
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER(NEEDS_INIT);
    static _Thread_local CUstreamCaptureMode own = CU_STREAM_CAPTURE_MODE_GLOBAL;
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, "there is no such mode");
    CUstreamCaptureMode previous = own;
    own = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status)
{
    ENTER(NEEDS_INIT);
    stream_t *stream;
    REQUIRE_RESULT(status);
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    return cu_find_stream(handle, &stream);
}

CUresult cuStreamQuery(CUstream handle)
{
    ENTER(NEEDS_INIT);
    stream_t *stream;
    TRY(cu_find_stream(handle, &stream));
    return query(stream->context, cu_mark(stream));
}

CUresult cuStreamSynchronize(CUstream handle)
{
    ENTER(NEEDS_INIT);
    stream_t *stream;
    TRY(cu_find_stream(handle, &stream));
    return await(stream->context, cu_mark(stream));
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *argument)
{
    ENTER(NEEDS_INIT);
    stream_t *stream;
    TRY(cu_find_stream(handle, &stream));
    REQUIRE(function, "the function is NULL");
    cu_enqueue(stream,
               (work_t){.run = cu_call_host_function, .function = function, .argument = argument});
    return CUDA_SUCCESS;
}

static CUresult find_event(CUevent handle, event_t **event)
{
    *event = cu_find_object(EVENT, (uintptr_t)handle);
    return *event ? CUDA_SUCCESS : BROKEN(INVALID_HANDLE, "%p is no living event", handle);
}

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
    ENTER(NEEDS_CONTEXT);
    REQUIRE_RESULT(handle);
    if (flags & ~(unsigned)(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING))
        return BROKEN(NOT_SUPPORTED, "the flags %#x are not modelled", flags);
    event_t *event = cu_new_object(EVENT, sizeof *event);
    event->context = cu_current();
    *handle = HANDLE(event);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent handle)
{
    ENTER(NEEDS_INIT);
    event_t *event;
    TRY(find_event(handle, &event));
    cu_free_object(&event->object);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle)
{
    ENTER(NEEDS_INIT);
    event_t *event;
    stream_t *stream;
    TRY(find_event(handle, &event));
    TRY(cu_find_stream(stream_handle, &stream));
    if (event->context != stream->context)
        return BROKEN(INVALID_HANDLE, "the event and the stream are of different contexts");
    event->mark = cu_enqueue(stream, (work_t){0});
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent handle)
{
    ENTER(NEEDS_INIT);
    event_t *event;
    TRY(find_event(handle, &event));
    return query(event->context, event->mark);
}

CUresult cuEventSynchronize(CUevent handle)
{
    ENTER(NEEDS_INIT);
    event_t *event;
    TRY(find_event(handle, &event));
    return await(event->context, event->mark);
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned flags)
{
    ENTER(NEEDS_INIT);
    event_t *event;
    stream_t *stream;
    REQUIRE(!flags, "the flags must be 0 outside a capture");
    TRY(find_event(event_handle, &event));
    TRY(cu_find_stream(handle, &stream));
    cu_enqueue(stream, (work_t){.after = event->mark});
    return CUDA_SUCCESS;
}
