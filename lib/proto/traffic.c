#include "proto/traffic.h"

#include "proto/engine.h"

#include <stdlib.h>

enum {
    MOST_FORMER_EPS = 16384
};

static bool is_striped(wf_protocol_t protocol)
{
    return protocol == WF_PROTO_RNDV_STRIPED || protocol == WF_PROTO_RMA_STRIPED;
}

/* NULL if memory is short, which costs only a count. */
static wf_traffic_t *block_of(wf_ep_t *core)
{
    wf_proto_ep_t *ep = wf_proto_ep(core);
    if (wf_unlikely(!ep->traffic))
        ep->traffic = calloc(1, sizeof *ep->traffic);
    return ep->traffic;
}

void wf_count_sent(wf_ep_t *ep, wf_protocol_t protocol, size_t length)
{
    if (protocol == WF_PROTO_SHORT)
        wf_tally_count(&ep->sent_short, length);
    else if (block_of(ep))
        wf_tally_count(&block_of(ep)->sent[protocol], length);
}

void wf_count_received(wf_ep_t *ep, wf_protocol_t protocol, size_t length)
{
    if (!is_striped(protocol))
        wf_tally_count(&ep->received, length);
    else if (block_of(ep))
        wf_tally_count(&block_of(ep)->received_striped, length);
}

void wf_count_part(wf_ep_t *rail, bool is_sent, size_t length)
{
    wf_traffic_t *traffic = block_of(rail);
    if (traffic)
        wf_tally_count(is_sent ? &traffic->sent_parts : &traffic->received_parts, length);
}

void wf_traffic_complete(wf_traffic_t *traffic, const wf_ep_t *ep)
{
    traffic->sent[WF_PROTO_SHORT] = ep->sent_short;
    traffic->received = ep->received;
}

void wf_traffic_add(wf_traffic_t *sum, const wf_traffic_t *more)
{
    for (wf_protocol_t protocol = 0; protocol < WF_PROTOCOLS; protocol++)
        wf_tally_add(&sum->sent[protocol], more->sent[protocol]);
    wf_tally_add(&sum->received, more->received);
    wf_tally_add(&sum->received_striped, more->received_striped);
}

void wf_traffic_add_carried(const wf_traffic_t *traffic, wf_tally_t *sent, wf_tally_t *received)
{
    for (wf_protocol_t protocol = 0; protocol < WF_PROTOCOLS; protocol++) {
        if (!is_striped(protocol))
            wf_tally_add(sent, traffic->sent[protocol]);
    }
    wf_tally_add(sent, traffic->sent_parts);
    wf_tally_add(received, traffic->received);
    wf_tally_add(received, traffic->received_parts);
}

void wf_ledger_init(wf_ledger_t *ledger)
{
    wf_list_init(&ledger->former_eps);
}

void wf_ledger_cleanup(wf_ledger_t *ledger)
{
    wf_list_for_each (former, &ledger->former_eps, wf_former_ep_t, node)
        free(former);
}

static void remember(wf_ledger_t *ledger, const wf_ep_t *ep, const wf_traffic_t *traffic)
{
    if (!ep->worker->context->settings.stats_dest[0] || ledger->former_count == MOST_FORMER_EPS)
        return;
    wf_former_ep_t *former = malloc(sizeof *former);
    if (!former)
        return;
    *former = (wf_former_ep_t){.address = (uintptr_t)ep, .ep = *ep, .traffic = *traffic};
    wf_list_append(&ledger->former_eps, &former->node);
    ledger->former_count++;
}

void wf_ledger_retire(wf_ledger_t *ledger, wf_ep_t *ep)
{
    wf_traffic_t traffic = {0}, *block = wf_proto_ep(ep)->traffic;
    if (block)
        traffic = *block;
    wf_traffic_complete(&traffic, ep);

    /* A reader that sees this change starts again, or it would count the endpoint twice. */
    ledger->retired++;
    atomic_thread_fence(memory_order_release);
    if (ep->lane && !ep->failover)
        wf_traffic_add_carried(&traffic, &ep->lane->past_sent, &ep->lane->past_received);
    if (ep->role == WF_EP_MAIN) {
        wf_traffic_add(&ledger->past, &traffic);
        ledger->failed += wf_ep_counts_as_failed(ep);
        remember(ledger, ep, &traffic);
    }
    ep->retired = true;
    atomic_thread_fence(memory_order_release);
    ledger->retired++;
    free(block);
}
