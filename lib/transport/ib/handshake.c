/*
 * How the two ends of a link learn of each other, through datagrams that may be lost or repeated:
 *
 *   connector                         acceptor
 *   REQUEST, until answered     ->    asks its owner
 *   joins, and is open          <-    ACCEPT, until confirmed
 *   confirms, over the link     ->    is open
 *
 * The acceptor sends nothing over the link before that confirmation: the connector's owner may not
 * look at the answer for an hour. Whoever cannot answer yet says WAIT, and is asked again later.
 */
#include "transport/ib/iface.h"

#include <stdlib.h>

#define MAGIC 0x32637277u /* changes with the wire format */

enum {
    MOST_KEPT = 1024 /* the senders of any further ones repeat them */
};

typedef enum {
    REQUEST = 1,
    ACCEPT,
    WAIT,
    GONE, /* the sender has no such link, or has it no longer */
    LEFT, /* the same, where that news is on its way over the link itself */
} kind_t;

typedef struct {
    uint32_t magic;
    uint32_t kind;
    uint64_t key;     /* of the addressee's link */
    wf_hello_t hello; /* in a REQUEST */
    wf_ib_terms_t terms;
    wf_ib_address_t from;
    uint32_t unused;
} packet_t;

typedef struct {
    wf_list_t node;
    packet_t packet;
} kept_t;

_Static_assert(sizeof(packet_t) <= WF_IB_HANDSHAKE_MAX, "a handshake fits in a datagram");

static ucs_status_t send_packet(wf_ib_iface_t *iface, const wf_ib_address_t *to, packet_t *packet)
{
    packet->magic = MAGIC;
    memcpy(&packet->from, iface->base.address, sizeof packet->from);
    return wf_ib_datagram_send(&iface->datagrams, to, NULL, packet, sizeof *packet);
}

void wf_ib_handshake_deny(wf_ib_iface_t *iface, const wf_ib_address_t *to, uint64_t key)
{
    send_packet(iface, to, &(packet_t){.kind = GONE, .key = wf_ib_far_key(key)});
}

bool wf_ib_handshake_take_leave(wf_ib_link_t *link, bool ends_link)
{
    packet_t packet = {.kind = ends_link ? GONE : LEFT, .key = wf_ib_far_key(link->keyed.key)};
    return send_packet(wf_ib_iface_of(link), &link->peer, &packet) != UCS_ERR_NO_RESOURCE;
}

static void ask_to_wait(wf_ib_iface_t *iface, const packet_t *question)
{
    send_packet(iface, &question->from,
                &(packet_t){.kind = WAIT, .key = wf_ib_far_key(question->key)});
}

void wf_ib_handshake_resend(wf_ib_link_t *link, wf_time_t now)
{
    wf_ib_iface_t *iface = wf_ib_iface_of(link);
    packet_t packet = {.kind = ACCEPT, .key = wf_ib_far_key(link->keyed.key)};
    if (wf_ib_is_connector(link)) {
        packet.kind = REQUEST;
        packet.hello = *link->hello;
    }
    if (iface->ops->link_terms)
        packet.terms = iface->ops->link_terms(link);

    ucs_status_t status = send_packet(iface, &link->peer, &packet);
    if (status == UCS_OK)
        wf_ib_link_await_answer(link, now);
    else if (status != UCS_ERR_NO_RESOURCE)
        wf_ib_link_break(link, status, "cannot send to the peer's port: %m");
}

ucs_status_t wf_ib_connect(wf_iface_t *base, const wf_remote_t *remote, const wf_hello_t *hello,
                           wf_link_t **result)
{
    wf_ib_iface_t *iface = wf_ib_iface(base);
    if (wf_ib_reach(base->device, &base->owner->identity, remote, NULL)) {
        errno = EHOSTUNREACH;
        return UCS_ERR_UNREACHABLE;
    }
    wf_ib_address_t peer;
    memcpy(&peer, remote->address, sizeof peer);

    uint64_t key;
    if (!wf_secret(&key))
        return UCS_ERR_IO_ERROR;

    WF_IB_GUARD(iface);
    wf_ib_link_t *link = wf_ib_link_create(iface, &peer, key | 1, hello);
    if (!link)
        return errno == ENOMEM ? UCS_ERR_NO_MEMORY : UCS_ERR_IO_ERROR;
    wf_ib_handshake_resend(link, wf_now_coarse());
    *result = &link->base;
    return UCS_OK;
}

bool wf_ib_handshake_offer(wf_ib_link_t *link)
{
    wf_ib_iface_t *iface = wf_ib_iface_of(link);
    link->base.ready = true;
    ucs_status_t status = iface->is_closing
                              ? UCS_ERR_REJECTED
                              : iface->base.owner->upcalls.on_accept(&link->base, link->hello);
    if (status == UCS_OK) {
        wf_ib_link_enter(link, WF_IB_ACCEPTED);
        wf_ib_handshake_resend(link, wf_now_coarse());
    } else if (status != UCS_ERR_BUSY) {
        /* It stays for a while, and so answers repeats of the request in the same way. */
        wf_ib_link_retire(link, false);
    }
    return status != UCS_ERR_BUSY;
}

static int join(wf_ib_link_t *link, const packet_t *packet)
{
    const wf_ib_ops_t *ops = wf_ib_iface_of(link)->ops;
    return ops->link_join ? ops->link_join(link, &packet->terms) : 0;
}

/* Leaves the new link to be offered. */
static void on_request(wf_ib_iface_t *iface, const packet_t *packet)
{
    wf_ib_link_t *link = iface->is_closing
                             ? NULL
                             : wf_ib_link_create(iface, &packet->from, packet->key, &packet->hello);
    if (!link) {
        wf_ib_handshake_deny(iface, &packet->from, packet->key);
    } else if ((errno = join(link, packet))) {
        wf_ib_log_failure(iface->port, UCS_LOG_LEVEL_ERROR, "accept a peer's link");
        wf_ib_link_retire(link, false);
    }
}

static void on_accept(wf_ib_link_t *link, const packet_t *packet)
{
    if ((errno = join(link, packet))) {
        wf_ib_link_break(link, UCS_ERR_UNREACHABLE, "cannot complete the link: %m");
        return;
    }
    wf_ib_link_enter(link, WF_IB_OPEN);
    wf_ib_iface_of(link)->ops->link_confirm(link, false);
}

/* A REQUEST or an ACCEPT. */
static void on_question(wf_ib_iface_t *iface, wf_ib_link_t *link, const packet_t *packet)
{
    if (!link && packet->kind == REQUEST) {
        on_request(iface, packet);
    } else if (!link || link->state == WF_IB_RETIRED) {
        wf_ib_handshake_deny(iface, &packet->from, packet->key);
    } else if (link->state == WF_IB_REQUESTING) {
        on_accept(link, packet);
    } else {
        ask_to_wait(iface, packet);
        if (packet->kind == ACCEPT && link->state == WF_IB_OPEN)
            iface->ops->link_confirm(link, true);
    }
}

static bool is_question(const packet_t *packet)
{
    return packet->kind == (packet->key & 1 ? ACCEPT : REQUEST);
}

static void handle(wf_ib_iface_t *iface, const packet_t *packet)
{
    wf_ib_link_t *link = wf_ib_find_link(iface, packet->key);
    if (is_question(packet))
        on_question(iface, link, packet);
    else if (!link || link->state == WF_IB_RETIRED)
        return;
    else if (packet->kind == WAIT)
        link->silent_ms = 0;
    else if (link->state == WF_IB_REQUESTING)
        wf_ib_link_break(link, UCS_ERR_UNREACHABLE, "the peer refused the connection");
    else
        wf_ib_link_reset(link);
}

static void keep(wf_ib_iface_t *iface, const packet_t *packet)
{
    wf_list_for_each (kept, &iface->kept, kept_t, node) {
        if (kept->packet.key == packet->key && kept->packet.kind == packet->kind)
            return;
    }
    kept_t *kept = iface->kept_count < MOST_KEPT ? malloc(sizeof *kept) : NULL;
    if (!kept)
        return;
    kept->packet = *packet;
    wf_list_append(&iface->kept, &kept->node);
    iface->kept_count++;
}

void wf_ib_handshake_take_kept(wf_ib_iface_t *iface)
{
    wf_list_for_each (kept, &iface->kept, kept_t, node) {
        handle(iface, &kept->packet);
        free(kept);
    }
    wf_list_init(&iface->kept);
    iface->kept_count = 0;
}

bool wf_ib_handshake_receive(wf_ib_iface_t *iface, const void *bytes, size_t length, bool by_owner)
{
    packet_t packet;
    if (length != sizeof packet)
        return false;
    memcpy(&packet, bytes, sizeof packet);
    bool is_farewell = packet.kind == GONE || packet.kind == LEFT;
    if (packet.magic != MAGIC || !(is_question(&packet) || packet.kind == WAIT || is_farewell) ||
        wf_ib_check_address(iface->port, &packet.from))
        return false;

    wf_ib_link_t *parted = is_farewell ? wf_ib_find_link(iface, packet.key) : NULL;
    if (parted)
        parted->parting = WF_IB_PARTED;
    if (packet.kind == LEFT)
        return true;
    if (by_owner) {
        wf_ib_handshake_take_kept(iface);
        handle(iface, &packet);
        return true;
    }
    if (is_question(&packet))
        ask_to_wait(iface, &packet);
    keep(iface, &packet);
    return true;
}
