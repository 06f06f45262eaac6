#include "proto/profiled.h"

#include "proto/select.h"
#include "proto/wire.h"

#include <pthread.h>

#define ON(kind, name) [WF_MSG_##kind] = WF_PROFILE_SITE("on " name)

static wf_engine_t engine;

/* An envelope's scope has the name of the protocol that the sender has chosen. */
static wf_profile_site_t protocol_sites[WF_MESSAGE_PROTOCOLS];

static wf_profile_site_t *site_of_message(size_t kind)
{
    static wf_profile_site_t other = WF_PROFILE_SITE("on control message");
    static wf_profile_site_t sites[WF_OP_KINDS] = {
        ON(TAG, "tagged message"),
        ON(AM, "active message"),
        ON(STREAM, "stream data"),
        ON(MORE, "eager data"),
        ON(DATA, "requested data"),
        ON(PART, "striped part"),
        ON(SEND_IT, "request for data"),
        ON(TAKEN, "data taken"),
        ON(WRITTEN, "data written"),
        ON(MATCHED, "send matched"),
        ON(CREDIT, "credit"),
        ON(CREDIT_WANTED, "request for credit"),
        ON(RESTRAIN, "budget used up"),
        ON(PUT, "put"),
        ON(PUT_LONG, "long put"),
        ON(GET, "get"),
        ON(ATOMIC, "atomic"),
        ON(SYNC, "flush"),
        ON(SYNCED, "flush done"),
        ON(SHARED, "GPU memory shared"),
        ON(COPIED, "GPU memory copied"),
    };
    return sites[kind].name ? &sites[kind] : &other;
}

static WF_HANDLER(on_message)
{
    size_t kind = op % WF_OP_KINDS, bytes = length;
    wf_profile_site_t *site = site_of_message(kind);
    wf_envelope_t envelope;
    if ((kind == WF_MSG_TAG_ENVELOPE || kind == WF_MSG_AM_ENVELOPE) && length >= sizeof envelope) {
        memcpy(&envelope, data, sizeof envelope);
        bytes = envelope.length;
        if (envelope.protocol < WF_MESSAGE_PROTOCOLS)
            site = &protocol_sites[envelope.protocol];
    }
    wf_profile_begin();
    wf_engine.on_message[kind](link, op, word, data, length);
    wf_profile_end(site, bytes);
}

static void ep_routed(wf_ep_t *ep, const wf_way_t *way)
{
    WF_PROFILE_SCOPE("choose protocols");
    wf_engine.ep_routed(ep, way);
}

static void wrap_engine(void)
{
    engine = wf_engine;
    engine.ep_routed = ep_routed;
    for (size_t kind = 0; kind < WF_OP_KINDS; kind++) {
        if (engine.on_message[kind])
            engine.on_message[kind] = on_message;
    }
    for (wf_protocol_t protocol = 0; protocol < WF_MESSAGE_PROTOCOLS; protocol++)
        protocol_sites[protocol] = (wf_profile_site_t)WF_PROFILE_SITE(wf_protocol_name(protocol));
}

const wf_engine_t *wf_profiled_engine(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, wrap_engine);
    return &engine;
}
