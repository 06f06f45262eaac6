#include "proto/am.h"

#include "base/log.h"
#include "core/connect.h"
#include "proto/recall.h"
#include "proto/receive.h"

#include <stdlib.h>

/* Stands just before data that outlives the link's buffer, or before a rendezvous' handle. */
typedef struct {
    _Alignas(16) wf_list_t node;
    void *allocation; /* starts with a copy of the header, if the data comes later */
    size_t length;
    wf_announced_t *announced; /* of a rendezvous */
    wf_ep_t *ep;
    uint64_t word;
    bool in_handler, used_up;
} kept_t;

static unsigned id_in(uint64_t word)
{
    return word & WF_AM_MAX_ID;
}

static size_t header_length_in(uint64_t word)
{
    return word >> 32;
}

void wf_am_init(wf_worker_t *worker)
{
    wf_list_init(&wf_proto_worker(worker)->am_kept);
}

void wf_am_cleanup(wf_worker_t *core)
{
    wf_proto_worker_t *worker = wf_proto_worker(core);
    wf_list_for_each (kept, &worker->am_kept, kept_t, node)
        wf_am_release(kept + 1);
    free(worker->am_handlers);
}

ucs_status_t wf_am_set_handler(wf_worker_t *core, unsigned id, const wf_am_handler_t *handler)
{
    wf_proto_worker_t *worker = wf_proto_worker(core);
    if (id >= worker->am_handler_count) {
        size_t count = wf_max(id + 1, 2 * worker->am_handler_count);
        wf_am_handler_t *handlers = reallocarray(worker->am_handlers, count, sizeof *handlers);
        if (!handlers)
            return UCS_ERR_NO_MEMORY;
        for (; worker->am_handler_count < count; worker->am_handler_count++)
            handlers[worker->am_handler_count] = (wf_am_handler_t){0};
        worker->am_handlers = handlers;
    }
    worker->am_handlers[id] = *handler;
    return UCS_OK;
}

WF_INLINE const wf_am_handler_t *handler_for(const wf_ep_t *ep, uint64_t word)
{
    static const wf_am_handler_t none;
    const wf_proto_worker_t *worker = wf_proto_worker(ep->worker);
    return id_in(word) < worker->am_handler_count ? &worker->am_handlers[id_in(word)] : &none;
}

static WF_NOINLINE wf_ep_t *lend_reply_ep(wf_ep_t *ep)
{
    ep = wf_ep_twin(ep);
    /* The user holds a listener's endpoint already, or has closed it and wants the peer told. */
    ep->held |= !ep->contact;
    return ep;
}

WF_INLINE ucs_status_t call_handler(wf_ep_t *ep, uint64_t word, const void *header, void *data,
                                    size_t length, uint64_t attributes)
{
    const wf_am_handler_t *handler = handler_for(ep, word);
    ucp_am_recv_param_t param = {.recv_attr = attributes};
    if (wf_unlikely(ep->status == UCS_ERR_CANCELED))
        return UCS_OK;
    if (word & wf_am_word(0, true, 0)) {
        param.reply_ep = lend_reply_ep(ep);
        param.recv_attr |= UCP_AM_RECV_ATTR_FIELD_REPLY_EP;
    }
    if (wf_likely(handler->callback != NULL))
        return handler->callback(handler->arg, header_length_in(word) ? header : NULL,
                                 header_length_in(word), data, length, &param);
    if (handler->old_callback)
        return handler->old_callback(handler->arg, data, length, param.reply_ep,
                                     attributes ? UCP_CB_PARAM_FLAG_DATA : 0);
    wf_warn("dropped an active message, as id %u has no handler", id_in(word));
    return UCS_OK;
}

static kept_t *keep(wf_ep_t *ep, uint64_t word, size_t header_room, size_t length)
{
    size_t alignment = wf_max(ep->worker->am_alignment, _Alignof(kept_t));
    char *allocation = malloc(header_room + sizeof(kept_t) + alignment + length);
    if (!allocation) {
        wf_ep_fail(ep, UCS_ERR_NO_MEMORY, "no memory for an active message");
        return NULL;
    }
    char *data = allocation + header_room + sizeof(kept_t);
    kept_t *kept = (kept_t *)(data + -(uintptr_t)data % alignment) - 1;
    *kept = (kept_t){.allocation = allocation, .length = length, .ep = ep, .word = word};
    wf_list_append(&wf_proto_worker(ep->worker)->am_kept, &kept->node);
    return kept;
}

static void use_up(kept_t *kept, ucs_status_t verdict)
{
    if (kept->announced)
        wf_message_discard(kept->announced, verdict);
    kept->announced = NULL;
    kept->used_up = true;
    if (kept->in_handler)
        return;
    wf_list_remove(&kept->node);
    free(kept->allocation);
}

static void offer_kept(kept_t *kept, const void *header)
{
    kept->in_handler = true;
    ucs_status_t status =
        call_handler(kept->ep, kept->word, header, kept + 1, kept->length,
                     kept->announced ? UCP_AM_RECV_ATTR_FLAG_RNDV : UCP_AM_RECV_ATTR_FLAG_DATA);
    kept->in_handler = false;
    if (status != UCS_INPROGRESS || kept->used_up)
        use_up(kept, status < 0 ? status : UCS_OK);
}

void wf_am_release(void *data)
{
    use_up((kept_t *)data - 1, UCS_OK);
}

void wf_am_receive(wf_request_t *request, void *data)
{
    kept_t *kept = (kept_t *)data - 1;
    wf_announced_t *announced = kept->announced;
    kept->announced = NULL;
    request->info.length = kept->length;
    if (announced)
        wf_message_receive(&announced->base, request);
    else
        wf_receive_whole(request, data, kept->length);
    use_up(kept, UCS_OK);
}

static WF_NOINLINE void offer_copy(wf_ep_t *ep, uint64_t word, const void *header,
                                   const void *payload, size_t length)
{
    kept_t *kept = keep(ep, word, 0, length);
    if (!kept)
        return;
    wf_copy(kept + 1, payload, length);
    offer_kept(kept, header);
}

WF_HANDLER(wf_on_am)
{
    wf_ep_t *ep = link->user;
    if (wf_unlikely(header_length_in(word) > length)) {
        wf_protocol_error(ep);
        return;
    }
    char *payload = (char *)data + header_length_in(word);
    length -= header_length_in(word);
    wf_tally_count(&ep->received, length);
    if (handler_for(ep, word)->keeps_data || ((uintptr_t)payload & (ep->worker->am_alignment - 1)))
        offer_copy(ep, word, data, payload, length);
    else
        call_handler(ep, word, data, payload, length, 0);
}

static void on_assembled(wf_request_t *request)
{
    kept_t *kept = request->user_data;
    if (request->status == UCS_OK)
        offer_kept(kept, kept->allocation);
    else
        use_up(kept, UCS_OK);
}

static void assemble(wf_ep_t *ep, uint64_t word, const wf_envelope_t *envelope, const void *header)
{
    kept_t *kept = keep(ep, word, header_length_in(word), envelope->length);
    wf_request_t *request = kept ? wf_request_internal(ep->worker, on_assembled, kept) : NULL;
    if (!request) {
        wf_ep_fail(ep, UCS_ERR_NO_MEMORY, "out of memory");
        return;
    }
    wf_copy(kept->allocation, header, header_length_in(word));
    wf_data_open_contig(&request->data, kept + 1, envelope->length);
    wf_receive_payload(request, ep, envelope);
}

WF_HANDLER(wf_on_am_envelope)
{
    wf_ep_t *ep = link->user;
    wf_envelope_t envelope;
    if (!wf_envelope_read(ep, &envelope, data, length))
        return;
    const char *header = (const char *)data + sizeof envelope;
    if (length - sizeof envelope != header_length_in(word)) {
        wf_protocol_error(ep);
        return;
    }
    wf_count_received(ep, envelope.protocol, envelope.length);
    if (!wf_envelope_claim(ep, &envelope))
        return;
    /* An old handler knows no rendezvous. */
    if (wf_protocol_is_eager(envelope.protocol) || handler_for(ep, word)->old_callback) {
        assemble(ep, word, &envelope, header);
        return;
    }
    kept_t *kept = keep(ep, word, 0, 0);
    if (kept && (kept->announced = wf_message_announce(ep, &envelope))) {
        kept->length = envelope.length;
        wf_message_fetch(kept->announced);
        offer_kept(kept, header);
    }
}

size_t wf_max_am_header(const wf_worker_t *worker)
{
    size_t least = 8 * WF_KIB;
    for (unsigned i = 0; i < worker->lane_count; i++)
        least = wf_min(least, worker->lanes[i].device->caps.max_short);
    return least - sizeof(wf_envelope_t);
}
