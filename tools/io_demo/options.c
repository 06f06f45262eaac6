#include "tools/io_demo/options.h"

#include "tools/common/cli.h"

#include <getopt.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define MAX_CONNECTIONS 64512
#define MAX_WINDOW 65536
#define OPTION_BIND (WF_OPTION_VERSION + 1)

const char *const wf_io_operation_names[] = {"read", "write", NULL};

static const char usage[] =
    "Usage: io_demo [OPTION...]                             a server, until it is interrupted\n"
    "       io_demo [OPTION...] SERVER[:PORT[:COUNT]]...    a client, with COUNT links to each\n"
    "\n"
    "Reads and writes data as a storage client and its servers do. The client reconnects to a\n"
    "server that it loses, and repeats what was cut off. Write an IPv6 address in brackets.\n"
    "\n"
    "The load, which servers learn from the client:\n"
    "  -o OP[,OP]      read, write, or both at random (write)\n"
    "  -d MIN[:MAX]    the sizes of the data, such as 64K:1M; at most 1G (4K)\n"
    "  -k SIZE         move the data in chunks of this size (whole)\n"
    "  -r SIZE         the size of a request and of its reply; at most 1K (256)\n"
    "  -i COUNT        operations, or 0 for no end (1000, or no end with -l)\n"
    "  -l TIME         stop after this time, such as 17.5s, 10m or 2h (inf)\n"
    "  -w COUNT        operations in flight (1)\n"
    "  -a COUNT        of those, on one connection (all)\n"
    "  -s SEED         of the random choices (random, and printed)\n"
    "  -q              check every byte\n"
    "  -A              use active messages, in place of tags\n"
    "\n"
    "Connections:\n"
    "  -p PORT         the servers' port; with 0 a server picks one, and prints it (1337)\n"
    "  --bind ADDRESS  the address that a server listens on (0.0.0.0)\n"
    "  -I ADDRESS      the address that a client connects from\n"
    "  -C ID           tell the servers this client id, which is not 0\n"
    "  -n TIME         how long a connection may take to open, or inf (5s)\n"
    "  -t TIME         how long a reply may take before the client reconnects, or inf (50s)\n"
    "  -c COUNT        attempts in a row to connect or to listen, or inf (inf)\n"
    "  -y TIME         between attempts (5s)\n"
    "\n"
    "This process:\n"
    "  -b COUNT        take turns among this many buffers, to defeat the caches (0)\n"
    "  -z              register each buffer, and pass its handle\n"
    "  -m KIND         the memory of the buffers: host\n"
    "  -L COUNT        calls of ucp_worker_progress in a row, while it finds work (16)\n"
    "\n"
    "Output:\n"
    "  -P TIME         between reports, or 0 for only the last (1s)\n"
    "  -V              report on each connection too\n"
    "  -v              print each operation\n"
    "  -D              when a reply is overdue, list the operations in flight\n"
    "  -H              give the time of day, in place of seconds since 1970\n"
    "  -h, --help      this text\n"
    "  --version       Weft's version\n"
    "\n"
    "The status is 1 if data was wrong, if the client gave up on a server, or if it did nothing.\n"
    "\n"
    "Example:\n"
    "  io_demo --bind 127.0.0.1 &\n"
    "  io_demo -q -o read,write -d 4K:1M -w 16 -l 10s 127.0.0.1\n";

static wf_time_t parse_time(int option, const char *text)
{
    wf_time_t time;

    if (!wf_duration_parse(wf_span(text), &time))
        wf_cli_refuse("-%c takes a time above 0, such as 500ms, 30s or 2h, or inf; not '%s'",
                      option, text);
    return time;
}

static uint64_t parse_size(int option, const char *text, uint64_t most)
{
    char limit[32] = "";
    size_t size;

    wf_size_append(limit, sizeof(limit), most);
    if (!wf_size_parse(wf_span(text), &size) || size < 1 || size > most)
        wf_cli_refuse("-%c takes sizes from 1 to %s, not '%s'", option, limit, text);
    return size;
}

static uint64_t parse_count(int option, const char *text, uint64_t least)
{
    uint64_t count =
        wf_cli_matches(text, "inf") ? 0 : wf_cli_number(option, text, least, INT64_MAX);

    return count ?: WF_IO_ENDLESS;
}

static void parse_sizes(char *text, struct wf_io_options *options)
{
    options->least_size = parse_size('d', strsep(&text, ":"), WF_IO_MAX_SIZE);
    options->most_size = text ? parse_size('d', text, WF_IO_MAX_SIZE) : options->least_size;
    if (options->least_size > options->most_size)
        wf_cli_refuse("-d takes the smaller size first");
}

static void parse_operations(char *text, struct wf_io_options *options)
{
    memset(options->operations, 0, sizeof(options->operations));
    while (text)
        options->operations[wf_cli_choice('o', strsep(&text, ","), wf_io_operation_names)] = true;
}

static struct wf_io_address resolve(const char *host, uint64_t port)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    char service[NI_MAXSERV];

    snprintf(service, sizeof(service), "%u", (unsigned)port);
    int error = getaddrinfo(host, service, &hints, &found);
    if (error != 0)
        wf_cli_fail("cannot find an address for '%s': %s", host, gai_strerror(error));

    /* A server listens on IPv4 unless it is told otherwise. */
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    struct wf_io_address address = {.length = chosen->ai_addrlen};
    memcpy(&address.storage, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return address;
}

/* Takes ":NUMBER", if that is next. */
static bool take_field(wf_span_t *rest, size_t *number, size_t most)
{
    return (!wf_span_take_prefix(rest, ":") || wf_span_take_number(rest, number)) && *number >= 1 &&
           *number <= most;
}

static void add_server(const char *text, size_t port, struct wf_io_options *options)
{
    wf_span_t rest = wf_span(text);
    bool in_brackets = wf_span_take_prefix(&rest, "[");
    size_t length = wf_min(strcspn(rest.start, in_brackets ? "]" : ":"), rest.length), count = 1;
    char *host = wf_cli_need(strndup(rest.start, length));

    rest = (wf_span_t){rest.start + length, rest.length - length};
    if (!length || wf_span_take_prefix(&rest, "]") != in_brackets ||
        !take_field(&rest, &port, UINT16_MAX) ||
        !take_field(&rest, &count, MAX_CONNECTIONS - options->server_count) || rest.length)
        wf_cli_refuse("'%s' is not SERVER[:PORT[:COUNT]], with a port from 1 to 65535 and at most "
                      "%d connections in all",
                      text, MAX_CONNECTIONS);

    struct wf_io_address address = resolve(host, port);
    options->servers =
        wf_cli_need(reallocarray(options->servers, options->server_count + count, sizeof(address)));
    while (count--)
        options->servers[options->server_count++] = address;
    free(host);
}

static bool *flag_of(int option, struct wf_io_options *options)
{
    static const char letters[] = "qAzvDHV";
    bool *const flags[] = {&options->checks_data,
                           &options->by_am,
                           &options->registers_buffers,
                           &options->is_verbose,
                           &options->lists_overdue,
                           &options->shows_clock_time,
                           &options->reports_each_connection};
    const char *letter = strchr(letters, option);

    return letter ? flags[letter - letters] : NULL;
}

/* False if it is not one of io_demo's. */
static bool apply(int option, char *value, struct wf_io_options *options)
{
    static const char *const memory_kinds[] = {"host", NULL};

    switch (option) {
    case 'o':
        parse_operations(value, options);
        break;
    case 'd':
        parse_sizes(value, options);
        break;
    case 'k':
        options->chunk_size = parse_size(option, value, WF_IO_MAX_SIZE);
        break;
    case 'r':
        options->request_size = parse_size(option, value, WF_IO_MAX_REQUEST);
        break;
    case 'i':
        options->iterations = parse_count(option, value, 0);
        break;
    case 'l':
        options->time_limit = parse_time(option, value);
        break;
    case 'w':
        options->window = wf_cli_number(option, value, 1, MAX_WINDOW);
        break;
    case 'a':
        options->connection_window = wf_cli_number(option, value, 1, MAX_WINDOW);
        break;
    case 's':
        options->seed = wf_cli_number(option, value, 0, UINT32_MAX);
        break;
    case 'I':
        options->source = resolve(value, 0);
        break;
    case 'C':
        options->client_id = wf_cli_number(option, value, 1, UINT64_MAX);
        break;
    case 'n':
        options->connect_timeout = parse_time(option, value);
        break;
    case 't':
        options->reply_timeout = parse_time(option, value);
        break;
    case 'c':
        options->attempts = parse_count(option, value, 1);
        break;
    case 'y':
        options->retry_interval = parse_time(option, value);
        break;
    case 'b':
        options->buffers = wf_cli_number(option, value, 0, MAX_WINDOW);
        break;
    case 'm':
        wf_cli_choice(option, value, memory_kinds);
        break;
    case 'L':
        options->progress_calls = wf_cli_number(option, value, 1, UINT32_MAX);
        break;
    case 'P':
        options->report_interval =
            wf_cli_matches(value, "0") ? WF_DURATION_INF : parse_time(option, value);
        break;
    default:
        return flag_of(option, options) && (*flag_of(option, options) = true);
    }
    return true;
}

void wf_io_parse_options(int argc, char **argv, struct wf_io_options *options)
{
    static const char letters[] = ":o:d:k:r:i:l:w:a:s:p:I:C:n:t:c:y:b:m:L:P:qAzvDHVh";
    static const struct option long_options[] = {
        {"bind", required_argument, NULL, OPTION_BIND},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, WF_OPTION_VERSION},
        {0},
    };
    const char *bind = "0.0.0.0";
    uint64_t port = 1337;

    *options = (struct wf_io_options){
        .operations[WF_IO_WRITE] = true,
        .least_size = 4 * WF_KIB,
        .most_size = 4 * WF_KIB,
        .chunk_size = WF_IO_MAX_SIZE,
        .request_size = 256,
        .window = 1,
        .connection_window = MAX_WINDOW,
        .attempts = WF_IO_ENDLESS,
        .progress_calls = 16,
        .connect_timeout = 5 * WF_SECOND,
        .reply_timeout = 50 * WF_SECOND,
        .retry_interval = 5 * WF_SECOND,
        .time_limit = WF_DURATION_INF,
        .report_interval = WF_SECOND,
    };
    if (getrandom(&options->seed, sizeof(options->seed), 0) < 0)
        wf_cli_fail("cannot make a seed: %m");

    for (int option; (option = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        if (option == 'h')
            wf_cli_help(usage);
        else if (option == WF_OPTION_VERSION)
            wf_cli_version();
        else if (option == OPTION_BIND)
            bind = optarg;
        else if (option == 'p')
            port = wf_cli_number(option, optarg, 0, UINT16_MAX);
        else if (!apply(option, optarg, options))
            wf_cli_refuse_option(option, argv);
    }

    if (!options->iterations)
        options->iterations = options->time_limit == WF_DURATION_INF ? 1000 : WF_IO_ENDLESS;
    if (options->most_size > options->chunk_size * WF_IO_MAX_CHUNKS)
        wf_cli_refuse("data may have at most %d chunks: raise -k, or lower -d", WF_IO_MAX_CHUNKS);
    options->bind = resolve(bind, port);
    while (optind < argc)
        add_server(argv[optind++], port, options);
}
