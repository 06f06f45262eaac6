#include "monitor/counters.h"

enum {
    WORKER = 1 << WF_OF_WORKER,
    EP = 1 << WF_OF_EP,
    RECEIVERS = WORKER | EP | 1 << WF_OF_DEVICE,
    ALL = RECEIVERS | 1 << WF_OF_PROTOCOL,
};

const wf_subject_info_t wf_subjects[WF_SUBJECTS] = {
    [WF_OF_WORKER] = {"worker", "ucp_worker"},
    [WF_OF_PROTOCOL] = {"protocol", "ucp_proto"},
    [WF_OF_DEVICE] = {"device", "uct_iface"},
    [WF_OF_EP] = {"endpoint", "ucp_ep"},
};

const wf_counter_info_t wf_counters[WF_COUNTERS] = {
    [WF_TX_MESSAGES] = {"tx_messages", "Messages and operations sent.", ALL, false},
    [WF_TX_BYTES] = {"tx_bytes", "Bytes of payload sent.", ALL, false},
    [WF_RX_MESSAGES] = {"rx_messages", "Messages and operations received.", RECEIVERS, false},
    [WF_RX_BYTES] = {"rx_bytes", "Bytes of payload received.", RECEIVERS, false},
    [WF_TX_HELD] = {"tx_held", "Sends held because the receiver was over its budget.", WORKER,
                    false},
    [WF_RX_UNEXPECTED] = {"rx_unexpected", "Tagged messages that came before their receives.",
                          WORKER, false},
    [WF_EPS_FAILED] = {"endpoints_failed", "Endpoints that have failed.", WORKER, false},
    [WF_EPS_OPEN] = {"endpoints_open", "Endpoints that exist.", WORKER, true},
    [WF_QUEUE_POSTED] = {"queue_posted", "Receives that wait for a message.", WORKER, true},
    [WF_QUEUE_UNEXPECTED] = {"queue_unexpected", "Messages that wait for a receive.", WORKER, true},
    [WF_QUEUE_UNEXPECTED_BYTES] = {"queue_unexpected_bytes",
                                   "Bytes of UCX_UNEXPECTED_BUDGET in use.", WORKER, true},
    [WF_QUEUE_PENDING] = {"queue_pending", "Requests that wait for a peer.", WORKER | EP, true},
};
