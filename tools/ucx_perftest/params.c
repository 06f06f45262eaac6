#include "tools/ucx_perftest/params.h"

#include "tools/ucx_perftest/tests.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_WARMUP 10000

const char *const wf_perf_memory_names[] = {"host", "cuda", "cuda-managed", "cuda-async", NULL};

const char *const wf_perf_layout_names[] = {"(automatic)", "short", "shortiov", "bcopy", "zcopy"};

const struct wf_perf_params wf_perf_default_params = {
    .test = WF_PERF_NO_TEST,
    .threads = 1,
    .thread_mode = UCS_THREAD_MODE_SINGLE,
    .iterations = 1000000,
    .warmup = WF_PERF_AUTO_WARMUP,
    .piece_count = 1,
    .pieces = {8},
};

static uint32_t parse_test(const char *name)
{
    const char *names[WF_PERF_TEST_COUNT + 1] = {NULL};

    for (size_t i = 0; i < WF_PERF_TEST_COUNT; i++)
        names[i] = wf_perf_tests[i].name;
    return wf_cli_choice('t', name, names);
}

/* "SIZE[:COUNT],..." */
static void parse_pieces(const char *list, struct wf_perf_params *params)
{
    char *copy = wf_cli_need(strdup(list));

    params->piece_count = 0;
    for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
        uint64_t size = wf_cli_number('s', strsep(&item, ":"), 0, WF_PERF_MAX_BYTES);
        uint64_t count = item ? wf_cli_number('s', item, 1, WF_PERF_MAX_PIECES) : 1;

        if (params->piece_count + count > WF_PERF_MAX_PIECES)
            wf_cli_refuse("-s takes at most %d sizes", WF_PERF_MAX_PIECES);
        while (count-- > 0)
            params->pieces[params->piece_count++] = size;
    }
    free(copy);
}

static void set_flag(struct wf_perf_params *params, uint32_t flag, bool on)
{
    params->flags = on ? params->flags | flag : params->flags & ~flag;
}

/* UCT's layout, or UCP's "SENDER[,RECEIVER]" */
static void parse_layouts(const char *list, struct wf_perf_params *params)
{
    static const char *const layouts[] = {"contig", "iov",   "short", "shortiov",
                                          "bcopy",  "zcopy", NULL};
    char *copy = wf_cli_need(strdup(list));
    char *receiver = copy;
    unsigned sends = wf_cli_choice('D', strsep(&receiver, ","), layouts);
    unsigned receives = receiver ? wf_cli_choice('D', receiver, layouts) : 0;

    if (receiver && (sends > 1 || receives > 1))
        wf_cli_refuse("-D takes a pair only of contig and iov");
    set_flag(params, WF_PERF_SEND_IOV, sends == 1);
    set_flag(params, WF_PERF_RECEIVE_IOV, receives == 1);
    params->layout = sends > 1 ? sends - 1 : WF_PERF_AUTOMATIC;
    free(copy);
}

/* "SENDER[,RECEIVER]" */
static void parse_memory_types(const char *list, struct wf_perf_params *params)
{
    char *copy = wf_cli_need(strdup(list));
    char *receiver = copy;

    params->send_memory = wf_cli_choice('m', strsep(&receiver, ","), wf_perf_memory_names);
    params->receive_memory =
        receiver ? wf_cli_choice('m', receiver, wf_perf_memory_names) : params->send_memory;
    free(copy);
}

static void parse_name(int option, const char *value, char *name, size_t size)
{
    if (strlen(value) >= size)
        wf_cli_refuse("-%c takes at most %zu characters; ucx_info -d has the names", option,
                      size - 1);
    strncpy(name, value, size);
}

static uint32_t flag_of(int option)
{
    static const uint32_t flags[] = {
        ['B'] = WF_PERF_MAP_NONBLOCK, ['C'] = WF_PERF_WILDCARD,      ['U'] = WF_PERF_PROBE,
        ['I'] = WF_PERF_WAKEUP,       ['e'] = WF_PERF_HANDLE_ERRORS, ['y'] = WF_PERF_AM_COPY,
        ['z'] = WF_PERF_PASS_HANDLE,
    };

    return (size_t)option < WF_COUNT(flags) ? flags[option] : 0;
}

bool wf_perf_parse_param(int option, const char *value, struct wf_perf_params *params)
{
    static const char *const thread_modes[] = {"single", "serialized", "multi", NULL};
    static const char *const stream_modes[] = {"recv", "recv_data", NULL};
    static const char *const wait_modes[] = {"poll", "sleep", NULL};

    switch (option) {
    case 't':
        params->test = parse_test(value);
        return true;
    case 's':
        parse_pieces(value, params);
        return true;
    case 'i':
        params->stride = wf_cli_number(option, value, 0, WF_PERF_MAX_BYTES);
        return true;
    case 'n':
        params->iterations = wf_cli_number(option, value, 0, INT64_MAX);
        return true;
    case 'w':
        params->warmup = wf_cli_number(option, value, 0, INT64_MAX);
        return true;
    case 'O':
        params->window = wf_cli_number(option, value, 0, WF_PERF_MAX_WINDOW);
        return true;
    case 'T':
        params->threads = wf_cli_number(option, value, 1, WF_PERF_MAX_THREADS);
        return true;
    case 'H':
        params->am_header = wf_cli_number(option, value, 0, WF_PERF_MAX_BYTES);
        return true;
    case 'M':
        params->thread_mode = wf_cli_choice(option, value, thread_modes);
        return true;
    case 'D':
        parse_layouts(value, params);
        return true;
    case 'r':
        set_flag(params, WF_PERF_STREAM_DATA, wf_cli_choice(option, value, stream_modes));
        return true;
    case 'E':
        set_flag(params, WF_PERF_SLEEP, wf_cli_choice(option, value, wait_modes));
        return true;
    case 'm':
        parse_memory_types(value, params);
        return true;
    case 'x':
        parse_name(option, value, params->transport, sizeof(params->transport));
        return true;
    case 'd':
        parse_name(option, value, params->device, sizeof(params->device));
        return true;
    case 'W': /* a full link holds the sender back, with no window */
    case 'A': /* callbacks come from progress, in any async mode */
        return true;
    case 'a':
        wf_cli_refuse("-a is not supported: choose the GPU with CUDA_VISIBLE_DEVICES");
    case 'L':
    case 'F':
    case 'Y':
        wf_cli_refuse("-%c is for tests that run on a GPU, and there are none", option);
    case 'o':
        wf_cli_refuse("-o is not supported: the server always makes progress");
    default:
        params->flags |= flag_of(option);
        return flag_of(option) != 0;
    }
}

uint64_t wf_perf_message_size(const struct wf_perf_params *params)
{
    uint64_t size = 0;

    for (uint32_t i = 0; i < params->piece_count; i++)
        size += params->pieces[i];
    return size;
}

/* The parser keeps to these, so only parameters from a peer can break them. */
static bool in_range(const struct wf_perf_params *params)
{
    if (params->piece_count < 1 || params->piece_count > WF_PERF_MAX_PIECES)
        return false;
    for (uint32_t i = 0; i < params->piece_count; i++) {
        if (params->pieces[i] > WF_PERF_MAX_BYTES)
            return false;
    }
    return params->test < WF_PERF_TEST_COUNT && params->threads >= 1 &&
           params->threads <= WF_PERF_MAX_THREADS && params->thread_mode <= UCS_THREAD_MODE_MULTI &&
           params->window <= WF_PERF_MAX_WINDOW && params->stride <= WF_PERF_MAX_BYTES &&
           params->send_memory <= WF_PERF_CUDA_ASYNC &&
           params->receive_memory <= WF_PERF_CUDA_ASYNC && params->layout <= WF_PERF_ZCOPY &&
           !params->transport[sizeof(params->transport) - 1] &&
           !params->device[sizeof(params->device) - 1];
}

static void settle_uct(struct wf_perf_params *params, const struct wf_perf_test *test)
{
    if (!test->layouts) {
        if (*params->transport || *params->device)
            wf_cli_refuse("-x and -d are for UCT tests; for %s set UCX_TLS and UCX_NET_DEVICES",
                          test->name);
        if (params->layout)
            wf_cli_refuse("%s takes -D contig or iov", test->name);
        return;
    }
    if (!*params->transport || !*params->device)
        wf_cli_refuse("%s needs a transport and a device, such as \"-x posix -d memory\"; ucx_info "
                      "-d lists them",
                      test->name);
    if ((params->flags & ~WF_PERF_AM_COPY) || params->stride || wf_perf_uses_gpu(params) ||
        params->thread_mode == UCS_THREAD_MODE_MULTI)
        wf_cli_refuse("%s is a UCT test, and one of the options is only for UCP's; see --help",
                      test->name);
    if (params->layout == WF_PERF_AUTOMATIC)
        params->layout = __builtin_ctz(test->layouts);
    if (!(test->layouts & 1u << params->layout))
        wf_cli_refuse("%s does not take -D %s", test->name, wf_perf_layout_names[params->layout]);
    if (params->am_header && params->layout != WF_PERF_ZCOPY)
        wf_cli_refuse("in a UCT test -H needs -D zcopy");
    if (test->features == UCP_FEATURE_AM && params->layout == WF_PERF_SHORT &&
        wf_perf_message_size(params) < sizeof(uint64_t))
        wf_cli_refuse("a short active message starts with a header of 8 bytes; raise -s");
}

static void check_layout(const struct wf_perf_params *params, const struct wf_perf_test *test)
{
    uint64_t size = wf_perf_message_size(params);

    for (uint32_t i = 0; i < params->piece_count; i++) {
        if (params->stride != 0 && params->pieces[i] > params->stride)
            wf_cli_refuse("-i must be at least the largest size in -s, or the pieces overlap");
    }
    if (wf_perf_is_one_sided(test) && (params->flags & (WF_PERF_SEND_IOV | WF_PERF_RECEIVE_IOV)))
        wf_cli_refuse("%s takes only -D contig", test->name);
    if (wf_perf_is_atomic(test) && size != sizeof(uint32_t) && size != sizeof(uint64_t))
        wf_cli_refuse("%s takes -s 4 or -s 8, not %" PRIu64, test->name, size);
    if (wf_perf_is_atomic(test) && wf_perf_uses_gpu(params))
        wf_cli_refuse("%s takes only -m host", test->name);
    if (size == 0 && test->receiver && test->receiver->needs_bytes)
        wf_cli_refuse("%s needs a message of at least 1 byte", test->name);
}

void wf_perf_settle_params(struct wf_perf_params *params)
{
    if (params->test == WF_PERF_NO_TEST)
        wf_cli_refuse("choose a test, such as \"-t tag_lat\"; see --help");
    if (!in_range(params))
        wf_cli_fail("the test's parameters are out of range");
    settle_uct(params, &wf_perf_tests[params->test]);
    check_layout(params, &wf_perf_tests[params->test]);

    if (params->window == 0)
        params->window = wf_perf_tests[params->test].window;
    /* A few iterations suggest huge messages, whose full warm-up would take hours. */
    if (params->warmup == WF_PERF_AUTO_WARMUP)
        params->warmup = wf_min(DEFAULT_WARMUP, (params->iterations - 1) / 10 + 1);
    if (params->flags & WF_PERF_SLEEP)
        params->flags |= WF_PERF_WAKEUP;
}
