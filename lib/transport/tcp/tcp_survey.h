/* Where this host's network interfaces lead, as the kernel's tables say. No packet is sent. */
#ifndef WF_TRANSPORT_TCP_SURVEY_H
#define WF_TRANSPORT_TCP_SURVEY_H

#include "base/compiler.h"

#include <net/if.h>

typedef enum {
    WF_NET_HARDWARE, /* or a bond or bridge with such a port */
    WF_NET_VIRTUAL,  /* a VLAN, a tunnel, a container's end of a veth */
    WF_NET_INWARD,   /* a bridge of guests, such as docker0 */
    WF_NET_NOWHERE,  /* a dummy, an empty bridge, a veth with both ends here */
} wf_net_kind_t;

typedef struct wf_net_route {
    const struct wf_net_route *next; /* of the same interface */
    uint8_t prefix[16];
    uint8_t family, length;
    bool is_local; /* the prefix is this host's own */
    uint32_t table;
    uint32_t index; /* of the interface, or 0 for a route with several */
} wf_net_route_t;

typedef struct {
    char name[IF_NAMESIZE];
    uint32_t index, master;
    uint32_t base; /* the interface of this host that it is built on, as a VLAN is, or 0 */
    wf_net_kind_t kind;
    bool has_default_route, has_neighbour;
    const wf_net_route_t *routes;
} wf_net_interface_t;

typedef struct {
    wf_net_interface_t *interfaces;
    wf_net_route_t *routes; /* those to one prefix in the order of their metrics */
    size_t interface_count, route_count;
    const wf_net_route_t *multipath_routes;
    bool has_all_routes;
    unsigned users; /* the caller's to count */
} wf_survey_t;

/* What cannot be read is left out. NULL only if memory is short. */
wf_survey_t *wf_tcp_survey_take(void);
void wf_tcp_survey_free(wf_survey_t *survey);

/* `name` may have a label, as "eth0:1" has. NULL if there is none such. */
const wf_net_interface_t *wf_tcp_survey_find(const wf_survey_t *survey, const char *name);

#endif
