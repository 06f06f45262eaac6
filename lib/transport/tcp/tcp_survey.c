/* By netlink, since sysfs may be that of another network namespace. */
#include "transport/tcp/tcp_survey.h"

#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_ENTRIES = 8192, /* of each table: a router has a million routes */
    REPLY_SIZE = 32 << 10,
};

typedef struct {
    const char *data; /* NULL if it is absent */
    size_t length;
} attribute_t;

static attribute_t find_attribute(attribute_t within, unsigned type)
{
    int left = (int)within.length;
    for (const struct rtattr *at = (const void *)within.data; RTA_OK(at, left);
         at = RTA_NEXT(at, left)) {
        if ((at->rta_type & NLA_TYPE_MASK) == type)
            return (attribute_t){RTA_DATA(at), RTA_PAYLOAD(at)};
    }
    return (attribute_t){NULL, 0};
}

static void copy_attribute(attribute_t within, unsigned type, void *to, size_t size)
{
    attribute_t found = find_attribute(within, type);
    if (found.data)
        memcpy(to, found.data, wf_min(found.length, size));
}

static attribute_t attributes_of(const struct nlmsghdr *message, size_t header_size)
{
    return (attribute_t){(const char *)message + NLMSG_SPACE(header_size),
                         NLMSG_PAYLOAD(message, header_size)};
}

static wf_net_interface_t *find_index(const wf_survey_t *survey, uint32_t index)
{
    for (size_t i = 0; i < survey->interface_count; i++) {
        if (survey->interfaces[i].index == index)
            return &survey->interfaces[i];
    }
    return NULL;
}

/* The array with room for one more element, or NULL. */
static void *grow(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : reallocarray(array, wf_max(2 * count, 1), size);
}

static wf_net_kind_t kind_of(attribute_t attributes)
{
    char kind[16] = "";
    copy_attribute(find_attribute(attributes, IFLA_LINKINFO), IFLA_INFO_KIND, kind,
                   sizeof kind - 1);
    if (!kind[0] || !strcmp(kind, "ipoib"))
        return WF_NET_HARDWARE;
    if (!strcmp(kind, "veth"))
        return find_attribute(attributes, IFLA_LINK_NETNSID).data ? WF_NET_VIRTUAL : WF_NET_NOWHERE;
    return !strcmp(kind, "bridge") || !strcmp(kind, "dummy") ? WF_NET_NOWHERE : WF_NET_VIRTUAL;
}

static bool add_interface(wf_survey_t *survey, const struct nlmsghdr *message)
{
    const struct ifinfomsg *header = NLMSG_DATA(message);
    attribute_t attributes = attributes_of(message, sizeof *header);
    wf_net_interface_t *all = grow(survey->interfaces, survey->interface_count, sizeof *all);
    if (!all)
        return false;
    survey->interfaces = all;

    wf_net_interface_t *added = &all[survey->interface_count++];
    *added =
        (wf_net_interface_t){.index = (uint32_t)header->ifi_index, .kind = kind_of(attributes)};
    copy_attribute(attributes, IFLA_IFNAME, added->name, sizeof added->name - 1);
    copy_attribute(attributes, IFLA_MASTER, &added->master, sizeof added->master);
    if (added->kind == WF_NET_VIRTUAL && !find_attribute(attributes, IFLA_LINK_NETNSID).data)
        copy_attribute(attributes, IFLA_LINK, &added->base, sizeof added->base);
    return true;
}

static bool add_route(wf_survey_t *survey, const struct nlmsghdr *message)
{
    const struct rtmsg *header = NLMSG_DATA(message);
    attribute_t attributes = attributes_of(message, sizeof *header);
    if ((header->rtm_family != AF_INET && header->rtm_family != AF_INET6) ||
        (header->rtm_type != RTN_UNICAST && header->rtm_type != RTN_LOCAL))
        return true;
    /* A transparent proxy calls every address local, in a table for its own packets. */
    if (header->rtm_type == RTN_LOCAL && header->rtm_table != RT_TABLE_LOCAL)
        return true;
    wf_net_route_t *all = grow(survey->routes, survey->route_count, sizeof *all);
    if (!all)
        return false;
    survey->routes = all;

    wf_net_route_t *added = &all[survey->route_count++];
    *added = (wf_net_route_t){.family = header->rtm_family,
                              .length = header->rtm_dst_len,
                              .is_local = header->rtm_type == RTN_LOCAL};
    copy_attribute(attributes, RTA_DST, added->prefix, sizeof added->prefix);
    copy_attribute(attributes, RTA_TABLE, &added->table, sizeof added->table);
    copy_attribute(attributes, RTA_OIF, &added->index, sizeof added->index);
    return true;
}

static bool note_neighbour(wf_survey_t *survey, const struct nlmsghdr *message)
{
    const struct ndmsg *header = NLMSG_DATA(message);
    wf_net_interface_t *interface = find_index(survey, (uint32_t)header->ndm_ifindex);
    if (interface && (header->ndm_state & (NUD_REACHABLE | NUD_STALE | NUD_DELAY | NUD_PROBE)))
        interface->has_neighbour = true;
    return true;
}

typedef bool (*visit_t)(wf_survey_t *survey, const struct nlmsghdr *message);

static bool read_replies(wf_survey_t *survey, int fd, struct nlmsghdr *replies, visit_t visit)
{
    size_t count = 0;
    for (ssize_t left; (left = recv(fd, replies, REPLY_SIZE, 0)) > 0;) {
        for (struct nlmsghdr *at = replies; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
            if (at->nlmsg_type < NLMSG_MIN_TYPE)
                return at->nlmsg_type == NLMSG_DONE;
            if (++count > MAX_ENTRIES || !visit(survey, at))
                return false;
        }
    }
    return false;
}

/* True if it has visited the whole table. */
static bool dump(wf_survey_t *survey, uint16_t type, visit_t visit)
{
    struct {
        struct nlmsghdr header;
        struct rtgenmsg every_family;
    } request;
    memset(&request, 0, sizeof request);
    request.header = (struct nlmsghdr){
        .nlmsg_len = sizeof request, .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP};

    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0)
        return false;
    struct nlmsghdr *replies = malloc(REPLY_SIZE);
    bool whole = replies && send(fd, &request, sizeof request, 0) > 0 &&
                 read_replies(survey, fd, replies, visit);
    free(replies);
    close(fd);
    return whole;
}

/* Twice, for a bridge over a bond. */
static void judge_masters_by_ports(wf_survey_t *survey)
{
    for (size_t i = 0; i < 2 * survey->interface_count; i++) {
        const wf_net_interface_t *port = &survey->interfaces[i % survey->interface_count];
        wf_net_interface_t *master = port->master ? find_index(survey, port->master) : NULL;
        if (master && port->kind == WF_NET_HARDWARE)
            master->kind = WF_NET_HARDWARE;
        else if (master && master->kind == WF_NET_NOWHERE && port->kind != WF_NET_NOWHERE)
            master->kind = WF_NET_INWARD;
    }
}

static void judge_by_bases(wf_survey_t *survey)
{
    for (size_t i = 0; i < survey->interface_count; i++) {
        wf_net_interface_t *upper = &survey->interfaces[i];
        const wf_net_interface_t *base = upper->base ? find_index(survey, upper->base) : NULL;
        if (base && base->kind > upper->kind)
            upper->kind = base->kind;
    }
}

static void chain_routes(wf_survey_t *survey)
{
    for (size_t i = survey->route_count; i-- > 0;) {
        wf_net_route_t *route = &survey->routes[i];
        wf_net_interface_t *interface = find_index(survey, route->index);
        const wf_net_route_t **first = interface ? &interface->routes : &survey->multipath_routes;
        if (route->is_local)
            continue;
        route->next = *first;
        *first = route;
        if (interface && !route->length)
            interface->has_default_route = true;
    }
}

wf_survey_t *wf_tcp_survey_take(void)
{
    wf_survey_t *survey = calloc(1, sizeof *survey);
    if (!survey)
        return NULL;
    dump(survey, RTM_GETLINK, add_interface);
    survey->has_all_routes = dump(survey, RTM_GETROUTE, add_route);
    dump(survey, RTM_GETNEIGH, note_neighbour);
    judge_masters_by_ports(survey);
    judge_by_bases(survey);
    chain_routes(survey);
    return survey;
}

void wf_tcp_survey_free(wf_survey_t *survey)
{
    free(survey->interfaces);
    free(survey->routes);
    free(survey);
}

const wf_net_interface_t *wf_tcp_survey_find(const wf_survey_t *survey, const char *name)
{
    size_t length = strcspn(name, ":");
    for (size_t i = 0; i < survey->interface_count; i++) {
        const wf_net_interface_t *interface = &survey->interfaces[i];
        if (!strncmp(interface->name, name, length) && !interface->name[length])
            return interface;
    }
    return NULL;
}
