/*
 * What has passed through an endpoint. Each message is counted in one place, and readers add the
 * places up, so a sum never falls, however its parts are read. Short messages and arrivals count in
 * the endpoint itself. The rest has a block that is made on first need, since most peers are idle.
 */
#ifndef WF_PROTO_TRAFFIC_H
#define WF_PROTO_TRAFFIC_H

#include "proto/plan.h"

typedef struct wf_traffic {
    wf_tally_t sent[WF_PROTOCOLS];
    wf_tally_t received, received_striped;
    wf_tally_t sent_parts, received_parts; /* of striped payloads, on the link that carries them */
} wf_traffic_t;

/* An endpoint that is gone, kept for UCX_STATS_DEST. */
typedef struct {
    wf_list_t node;
    uint64_t address;
    wf_ep_t ep;
    wf_traffic_t traffic;
} wf_former_ep_t;

/* What a worker counts besides its endpoints' traffic. */
typedef struct {
    uint64_t unexpected, held;
    uint64_t retired;  /* rises twice as an endpoint goes, so it is odd meanwhile */
    uint64_t failed;   /* of the endpoints that are gone */
    wf_traffic_t past; /* likewise */
    wf_list_t former_eps;
    unsigned former_count;
} wf_ledger_t;

void wf_ledger_init(wf_ledger_t *ledger);
void wf_ledger_cleanup(wf_ledger_t *ledger);

/* Moves the counts of an endpoint that is going to its worker and its lane. */
void wf_ledger_retire(wf_ledger_t *ledger, wf_ep_t *ep);

void wf_count_sent(wf_ep_t *ep, wf_protocol_t protocol, size_t length);
void wf_count_received(wf_ep_t *ep, wf_protocol_t protocol, size_t length);
void wf_count_part(wf_ep_t *rail, bool is_sent, size_t length);

/* Completes a copy of the endpoint's block, or a zeroed one, with the endpoint's own counts. */
void wf_traffic_complete(wf_traffic_t *traffic, const wf_ep_t *ep);
void wf_traffic_add(wf_traffic_t *sum, const wf_traffic_t *more);

/* Adds what the endpoint's own link has carried. */
void wf_traffic_add_carried(const wf_traffic_t *traffic, wf_tally_t *sent, wf_tally_t *received);

/* A peer that has closed, or left with nothing outstanding, is no failure. */
static inline bool wf_ep_counts_as_failed(const wf_ep_t *ep)
{
    return ep->status != UCS_OK && ep->status != UCS_ERR_CANCELED &&
           (ep->status != UCS_ERR_CONNECTION_RESET || ep->lost_work);
}

#endif
