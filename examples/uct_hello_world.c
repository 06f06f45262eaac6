/*
 * The smallest whole UCT program: it forks, and the child sends the parent one active message.
 *
 *     cc uct_hello_world.c -o uct_hello_world -luct -lucs && ./uct_hello_world posix memory
 *
 * UCT chooses nothing. The program names a transport and a device, carries the addresses, and
 * tries a send again when there is no room for it.
 */
#include <uct/api/uct.h>

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define GREETING_ID 0
#define MAX_DOMAINS 64

struct addresses {
    char device[1024];
    char iface[1024];
};

static const char *transport = "posix", *device = "memory";
static int peer_socket;

static void require(int condition, const char *action, const char *reason)
{
    if (!condition) {
        fprintf(stderr, "uct_hello_world: cannot %s: %s\n", action, reason);
        exit(EXIT_FAILURE);
    }
}

static void check(ucs_status_t status, const char *action)
{
    require(status == UCS_OK, action, ucs_status_string(status));
}

/* Nothing moves, and no callback runs, except in here. */
static void progress(uct_worker_h worker)
{
    struct pollfd hangup = {.fd = peer_socket};

    require(uct_worker_progress(worker) || poll(&hangup, 1, 0) == 0, "go on",
            "the other process has left");
}

/* The domain if it has our transport on our device, or else NULL. */
static uct_md_h try_domain(uct_component_h component, const char *name)
{
    uct_tl_resource_desc_t *resources;
    uct_md_config_t *config;
    uct_md_h domain;
    unsigned count;
    int found = 0;

    check(uct_md_config_read(component, NULL, NULL, &config), "read the settings");
    check(uct_md_open(component, name, config, &domain), "open a memory domain");
    uct_config_release(config);
    check(uct_md_query_tl_resources(domain, &resources, &count), "list the resources");
    for (unsigned i = 0; i < count; i++)
        found |= !strcmp(resources[i].tl_name, transport) && !strcmp(resources[i].dev_name, device);
    uct_release_tl_resource_list(resources);
    if (!found)
        uct_md_close(domain);
    return found ? domain : NULL;
}

static uct_md_h find_domain(void)
{
    uct_component_h *components;
    uct_md_h domain = NULL;
    unsigned count;

    check(uct_query_components(&components, &count), "list the components");
    for (unsigned i = 0; i < count && !domain; i++) {
        uct_md_resource_desc_t names[MAX_DOMAINS];
        uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};

        check(uct_component_query(components[i], &attr), "count the memory domains");
        require(attr.md_resource_count <= MAX_DOMAINS, "list the memory domains", "too many");
        attr.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
        attr.md_resources = names;
        check(uct_component_query(components[i], &attr), "list the memory domains");
        for (unsigned j = 0; j < attr.md_resource_count && !domain; j++)
            domain = try_domain(components[i], names[j].md_name);
    }
    uct_release_component_list(components);
    require(domain != NULL, "find that transport and device", "ucx_info -d lists them");
    return domain;
}

static uct_iface_h open_iface(uct_md_h domain, uct_worker_h worker)
{
    const uct_iface_params_t params = {
        .field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE,
        .open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
        .mode.device = {transport, device},
    };
    uct_iface_config_t *config;
    uct_iface_h iface;

    check(uct_md_iface_config_read(domain, transport, NULL, NULL, &config), "read the settings");
    check(uct_iface_open(domain, worker, &params, config, &iface), "open the interface");
    uct_config_release(config);
    uct_iface_progress_enable(iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    return iface;
}

static ucs_status_t on_greeting(void *received, void *data, size_t length, unsigned flags)
{
    (void)flags;
    printf("Process %d received: %.*s\n", (int)getpid(), (int)length, (const char *)data);
    *(int *)received = 1;
    return UCS_OK;
}

static void receive_greeting(uct_worker_h worker, uct_iface_h iface)
{
    static struct addresses ours;
    static int received;
    struct pollfd done = {.fd = peer_socket, .events = POLLIN};

    check(uct_iface_set_am_handler(iface, GREETING_ID, on_greeting, &received, 0), "set a handler");
    check(uct_iface_get_device_address(iface, (uct_device_addr_t *)ours.device), "get an address");
    check(uct_iface_get_address(iface, (uct_iface_addr_t *)ours.iface), "get an address");
    require(send(peer_socket, &ours, sizeof(ours), MSG_NOSIGNAL) > 0, "pass on the addresses",
            "the other process has left");
    while (!received)
        progress(worker);

    /* The sender's flush may need an answer from here. It leaves only after our word. */
    require(send(peer_socket, "", 1, MSG_NOSIGNAL) == 1, "finish", "the other process has left");
    while (poll(&done, 1, 0) == 0)
        uct_worker_progress(worker);
}

/* Writes the message straight into the transport's buffer. */
static size_t write_greeting(void *to, void *argument)
{
    (void)argument;
    return (size_t)snprintf(to, 64, "Hello from process %d", (int)getpid());
}

static void send_greeting(uct_worker_h worker, uct_iface_h iface)
{
    static struct addresses theirs;
    const uct_ep_params_t params = {
        .field_mask =
            UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR,
        .iface = iface,
        .dev_addr = (const uct_device_addr_t *)theirs.device,
        .iface_addr = (const uct_iface_addr_t *)theirs.iface,
    };
    uct_ep_h endpoint;
    ucs_status_t status;
    ssize_t sent;
    char word;

    require(recv(peer_socket, &theirs, sizeof(theirs), 0) > 0, "get the peer's addresses",
            "the other process has left");
    check(uct_ep_create(&params, &endpoint), "create an endpoint");
    while ((sent = uct_ep_am_bcopy(endpoint, GREETING_ID, write_greeting, NULL, 0)) ==
           UCS_ERR_NO_RESOURCE)
        progress(worker);
    check(sent < 0 ? (ucs_status_t)sent : UCS_OK, "send");
    while ((status = uct_ep_flush(endpoint, 0, NULL)) == UCS_INPROGRESS ||
           status == UCS_ERR_NO_RESOURCE)
        progress(worker);
    check(status, "flush");
    require(recv(peer_socket, &word, 1, 0) == 1, "finish", "the other process has left");
    uct_ep_destroy(endpoint);
}

static void run(void (*role)(uct_worker_h, uct_iface_h))
{
    uct_md_h domain = find_domain();
    ucs_async_context_t *async;
    uct_worker_h worker;

    check(ucs_async_context_create(UCS_ASYNC_MODE_THREAD, &async), "create an async context");
    check(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker), "create a worker");
    uct_iface_h iface = open_iface(domain, worker);
    role(worker, iface);
    uct_iface_close(iface);
    uct_worker_destroy(worker);
    ucs_async_context_destroy(async);
    uct_md_close(domain);
}

int main(int argc, char **argv)
{
    int sockets[2];
    int child_status;

    if (argc == 3) {
        transport = argv[1];
        device = argv[2];
    } else if (argc > 1) {
        int asked = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
        fputs("Usage: uct_hello_world [TRANSPORT DEVICE]\n\n"
              "Sends one active message between two processes, by default over posix memory.\n\n"
              "Example: ./uct_hello_world tcp lo\n",
              asked ? stdout : stderr);
        return asked ? EXIT_SUCCESS : 2;
    }

    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0, "start", "no socket pair");
    pid_t child = fork();
    require(child >= 0, "start", "no second process");
    peer_socket = sockets[child == 0];
    close(sockets[child != 0]);
    run(child == 0 ? send_greeting : receive_greeting);
    require(child == 0 || (waitpid(child, &child_status, 0) == child && child_status == 0),
            "finish", "the other process failed");
    return EXIT_SUCCESS;
}
