#include "tools/ucx_perftest/options.h"

#include "tools/ucx_perftest/ranks.h"
#include "tools/ucx_perftest/tests.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_PORT 13337
#define OPTION_BIND (WF_OPTION_VERSION + 1)

static const char letters[] = ":" WF_PERF_PARAM_LETTERS "lp:6c:b:R:fvNXqhK:g:G:P:";

static const struct option long_options[] = {
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, WF_OPTION_VERSION},
    {"bind", required_argument, NULL, OPTION_BIND},
    {0},
};

static const char usage_of_options[] =
    "\n"
    "The test, which the server learns from the client:\n"
    "  -s SIZE[:COUNT],...  the message's pieces, in bytes or with K, M or G (8)\n"
    "  -n COUNT             iterations, or 0 for no end (1000000)\n"
    "  -w COUNT             warm-up iterations (a tenth of -n, and at most 10000)\n"
    "  -O COUNT             operations in flight (1, or 32 in most bandwidth tests)\n"
    "  -T COUNT             threads, each with its own worker (1)\n"
    "  -M MODE              the workers' thread mode: single, serialized or multi (single)\n"
    "  -y                   copy each active message to the receive buffer\n"
    "  -H BYTES             active message header, beyond the message size (0)\n"
    "  -b FILE              run each line of FILE: a name, then a test's options.\n"
    "                       Several files run every combination of their lines\n"
    "\n"
    "A UCT test:\n"
    "  -x TRANSPORT         such as posix, tcp or rc_verbs; ucx_info -d lists them\n"
    "  -d DEVICE            such as memory, lo or mlx5_0:1. A server may name its own\n"
    "  -D LAYOUT            short, shortiov, bcopy or zcopy (short; bcopy for a get)\n"
    "\n"
    "A UCP test:\n"
    "  -D LAYOUT[,LAYOUT]   the sender's and receiver's datatype: contig or iov (contig)\n"
    "  -i BYTES             distance between the starts of iov pieces (packed)\n"
    "  -m KIND[,KIND]       the memory that is sent from and received into: host, cuda,\n"
    "                       cuda-managed or cuda-async (host)\n"
    "  -B                   register memory with UCP_MEM_MAP_NONBLOCK\n"
    "  -z                   pass the memory handle with each operation\n"
    "  -C                   receive any tag\n"
    "  -U                   probe for each tagged message, so that it arrives unexpected\n"
    "  -r MODE              receive streams with recv or recv_data (recv)\n"
    "  -e                   give endpoints an error handler\n"
    "  -I                   enable wake-up\n"
    "  -E MODE              wait by poll or sleep (poll)\n"
    "\n"
    "This process:\n"
    "  -l                   be both ends, with no server\n"
    "  -p PORT              the server's port; with 0 it picks one, and prints it (13337)\n"
    "  --bind ADDRESS       the address that the server listens on (all)\n"
    "  -P 0|1               be one of two MPI ranks, in a build with MPI (1 under mpirun)\n"
    "  -6                   meet over IPv6\n"
    "  -c CPU,...           run on these CPUs, which the threads take in turn\n"
    "\n"
    "Output:\n"
    "  -f                   final results only\n"
    "  -v                   CSV\n"
    "  -R RANK              the percentile to show (50.0)\n"
    "  -N                   group digits as the locale does\n"
    "  -X                   describe the endpoint and its protocols\n"
    "  -h, --help           this text\n"
    "  --version            Weft's version\n"
    "\n"
    "UCX_TLS and UCX_NET_DEVICES choose a UCP test's transports and devices, and\n"
    "CUDA_VISIBLE_DEVICES the GPU.\n"
    "\n"
    "Example:\n"
    "  ucx_perftest -c 0 &\n"
    "  ucx_perftest -c 1 localhost -t tag_bw -s 64K -n 100000\n";

static _Noreturn void help(void)
{
    puts("Usage: ucx_perftest [OPTION...]                   the server, for one client\n"
         "       ucx_perftest SERVER -t TEST [OPTION...]    the client\n"
         "       ucx_perftest -l -t TEST [OPTION...]        one process, to itself\n"
         "       mpirun -n 2 ucx_perftest -t TEST [OPTION...]\n"
         "\n"
         "Measures latency, bandwidth and message rate between two processes.\n"
         "\n"
         "Tests:");
    for (size_t i = 0; i < WF_PERF_TEST_COUNT; i++)
        printf("  %-20s %s %s\n", wf_perf_tests[i].name, wf_perf_tests[i].layouts ? "UCT" : "UCP",
               wf_perf_tests[i].title);
    wf_cli_help(usage_of_options);
}

static void parse_cpus(const char *list, struct wf_perf_options *options)
{
    char *copy = wf_cli_need(strdup(list));

    options->cpu_count = 0;
    for (char *rest = copy, *cpu; (cpu = strsep(&rest, ","));) {
        if (options->cpu_count == WF_COUNT(options->cpus))
            wf_cli_refuse("-c takes at most %zu CPUs", WF_COUNT(options->cpus));
        options->cpus[options->cpu_count++] = (int)wf_cli_number('c', cpu, 0, CPU_SETSIZE - 1);
    }
    free(copy);
}

static double parse_percentile(const char *text)
{
    char *end;
    double rank = strtod(text, &end);

    if (end == text || !wf_cli_matches(end, "") || !(rank >= 0 && rank <= 100))
        wf_cli_refuse("-R takes a percentile from 0 to 100, not '%s'", text);
    return rank;
}

static void parse_option(int option, struct wf_perf_options *options)
{
    switch (option) {
    case 'l':
        options->loopback = true;
        break;
    case 'p':
        options->port = wf_cli_number(option, optarg, 0, UINT16_MAX);
        break;
    case OPTION_BIND:
        options->bind_address = optarg;
        break;
    case '6':
        options->ipv6 = true;
        break;
    case 'P':
        options->uses_mpi = wf_cli_number(option, optarg, 0, 1);
        options->names_mpi = true;
        break;
    case 'c':
        parse_cpus(optarg, options);
        break;
    case 'b':
        if (options->batch_file_count == WF_PERF_MAX_BATCH_FILES)
            wf_cli_refuse("-b takes at most %d files", WF_PERF_MAX_BATCH_FILES);
        options->batch_files[options->batch_file_count++] = optarg;
        break;
    case 'R':
        options->percentile = parse_percentile(optarg);
        break;
    case 'f':
        options->final_only = true;
        break;
    case 'v':
        options->csv = true;
        break;
    case 'N':
        options->group_digits = true;
        break;
    case 'X':
        options->show_protocols = true;
        break;
    case 'q': /* keeps UCX's errors out of the results, where ours never go */
        break;
    case 'h':
        help();
    case WF_OPTION_VERSION:
        wf_cli_version();
    default:
        wf_cli_refuse("-%c is not supported: the two ends meet only over TCP or MPI; see --help",
                      option);
    }
}

/* Applies the test's parameters, and returns the next option of another kind, or -1. */
static int next_option(int argc, char **argv, struct wf_perf_params *params)
{
    int option;

    do {
        option = getopt_long(argc, argv, letters, long_options, NULL);
        if (option == '?' || option == ':')
            wf_cli_refuse_option(option, argv);
    } while (option != -1 && wf_perf_parse_param(option, optarg, params));
    return option;
}

static void refuse_leftovers(int argc, char **argv)
{
    if (optind < argc)
        wf_cli_refuse("unexpected argument '%s'; see --help", argv[optind]);
}

/* Rank 0 is the client, and the other takes the CPUs that follow the client's. */
static void settle_mpi(struct wf_perf_options *options)
{
    bool has_own_way = options->server || options->loopback || options->bind_address;

    if (!options->names_mpi)
        options->uses_mpi =
            wf_perf_ranks && !has_own_way && (getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMI_SIZE"));
    if (!options->uses_mpi)
        return;
    if (!wf_perf_ranks)
        wf_cli_refuse("-P 1 needs a Weft that was configured --with-mpi; start a server and a "
                      "client instead");
    if (has_own_way)
        wf_cli_refuse("under MPI the ranks find each other: leave out the server, -l and --bind");
    if (wf_perf_ranks->join() == 0)
        options->server = "rank 1";
    else
        options->first_cpu = options->params.threads;
}

void wf_perf_parse_options(int argc, char **argv, struct wf_perf_options *options)
{
    *options = (struct wf_perf_options){
        .port = DEFAULT_PORT,
        .percentile = 50,
        .params = wf_perf_default_params,
    };
    for (int option; (option = next_option(argc, argv, &options->params)) != -1;)
        parse_option(option, options);

    if (optind < argc)
        options->server = argv[optind++];
    refuse_leftovers(argc, argv);
    if (options->server && options->loopback)
        wf_cli_refuse("-l runs with no server: leave out either -l or '%s'", options->server);
    if (options->bind_address && (options->server || options->loopback))
        wf_cli_refuse("--bind is for the server only");
    settle_mpi(options);
}

void wf_perf_parse_batch_line(int argc, char **argv, struct wf_perf_params *params)
{
    optind = 0; /* restarts getopt */
    if (argv[0][0] == '-')
        wf_cli_refuse("a line starts with the test's name, not with %s", argv[0]);

    int option = next_option(argc, argv, params);
    if (option >= WF_OPTION_VERSION)
        wf_cli_refuse("long options belong on the command line");
    if (option != -1)
        wf_cli_refuse("-%c is for the whole run, and belongs on the command line", option);
    refuse_leftovers(argc, argv);
}
