/*
 * Two workers with known traffic and a wrong tag, which make no progress until stdin ends. A forked
 * child waits with them. Unless there is an argument, they are then left for exit() to deal with.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

static const ucp_request_param_t plain;
static ucp_worker_h workers[2];
static char payload[1 << 20], buffer[1 << 20];

static void need(int is_met)
{
    if (!is_met)
        abort();
}

static void progress(void)
{
    ucp_worker_progress(workers[0]);
    ucp_worker_progress(workers[1]);
}

static void finish(ucs_status_ptr_t request)
{
    need(!UCS_PTR_IS_ERR(request));
    while (request && ucp_request_check_status(request) == UCS_INPROGRESS)
        progress();
}

static void await_end_of_input(void)
{
    while (getchar() != EOF)
        continue;
}

int main(int argc, char **argv)
{
    (void)argv;
    ucp_context_h context;
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    need(ucp_init(&features, NULL, &context) == UCS_OK);
    for (int i = 0; i < 2; i++) {
        ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_NAME,
                                      .name = i ? "a\"b\\c\033[1m\n" : "sender"};
        need(ucp_worker_create(context, &params, &workers[i]) == UCS_OK);
    }
    ucp_ep_h ep;
    ucp_address_t *address;
    need(ucp_worker_get_address(workers[1], &address, &(size_t){0}) == UCS_OK);
    ucp_ep_params_t peer = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    need(ucp_ep_create(workers[0], &peer, &ep) == UCS_OK);

    for (size_t i = 0; i < 3; i++) {
        void *receive = ucp_tag_recv_nbx(workers[1], buffer, sizeof buffer, 1, -1, &plain);
        finish(ucp_tag_send_nbx(ep, payload, i ? 8 : sizeof payload, 1, &plain));
        finish(receive);
    }
    ucp_tag_recv_nbx(workers[1], buffer, 64, 0xbad, 0xfff, &plain);
    finish(ucp_tag_send_nbx(ep, payload, 24, 0xabc, &plain));
    while (!ucp_tag_probe_nb(workers[1], 0xabc, -1, 0, &(ucp_tag_recv_info_t){0}))
        progress();

    pid_t child = fork();
    if (child)
        printf("ready, with child %d\n", child);
    fflush(stdout);
    await_end_of_input();
    if (!child)
        return EXIT_SUCCESS;
    waitpid(child, NULL, 0);
    if (argc > 1) {
        ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                     .flags = UCP_EP_CLOSE_FLAG_FORCE};
        finish(ucp_ep_close_nbx(ep, &force));
        progress();
        ucp_worker_destroy(workers[0]);
        ucp_worker_destroy(workers[1]);
        ucp_cleanup(context);
    }
    return EXIT_SUCCESS;
}
