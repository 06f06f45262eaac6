/* ucx_info: the command line. */
#include "tools/ucx_info/info.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

static const char usage[] =
    "Usage: ucx_info OPTION...\n"
    "\n"
    "Shows Weft's version, devices, settings and protocols.\n"
    "\n"
    "The library:\n"
    "  -v            version\n"
    "  -b            build configuration\n"
    "  -d            transports and devices\n"
    "  -t NAME       with -d, only this transport\n"
    "  -T            topology: the distances between devices, and from them to memory\n"
    "  -c            settings, with their present values\n"
    "  -f            settings with their descriptions, in the form of a ucx.conf\n"
    "  -a            with -c or -f, hidden settings too (Weft hides none)\n"
    "  -C            with -c or -f, comment out the values that are defaults\n"
    "  -F TEXT       with -c or -f, only the settings with TEXT in their names\n"
    "\n"
    "UCP objects, which need -u:\n"
    "  -p            context\n"
    "  -w            worker\n"
    "  -e            endpoint, with its protocol for each message size\n"
    "  -m SIZE       memory allocation, such as 4k or 1m,host\n"
    "  -u LETTERS    features: t tags, m active messages, s streams, r remote memory access,\n"
    "                a atomics, x exported memory; and beside those, w wake-up, e error handling\n"
    "  -n COUNT      expected number of endpoints\n"
    "  -N COUNT      expected number of processes on this host\n"
    "  -D KIND       devices to use: all (default), shm, net or self\n"
    "  -P PLACE      the peer of -e: self (default), intra (this host) or inter (another)\n"
    "\n"
    "  -h, --help    this text\n"
    "  --version     Weft's version\n"
    "\n"
    "Example: how tagged messages would travel to another process on this host\n"
    "  ucx_info -e -u t -P intra\n";

enum device_kind {
    ALL_DEVICES,
    SHM_DEVICES,
    NET_DEVICES,
    SELF_DEVICES
};

struct options {
    bool version;
    bool build;
    bool devices;
    bool topology;
    const char *transport;
    unsigned setting_flags;
    const char *setting_filter;
    enum device_kind device_kind;
    struct wf_info_objects objects;
};

static uint64_t feature_of(char letter)
{
    switch (tolower((unsigned char)letter)) {
    case 't':
        return UCP_FEATURE_TAG;
    case 'm':
        return UCP_FEATURE_AM;
    case 's':
        return UCP_FEATURE_STREAM;
    case 'r':
        return UCP_FEATURE_RMA;
    case 'a':
        return UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64;
    case 'x':
        return UCP_FEATURE_EXPORTED_MEMH;
    case 'w':
        return UCP_FEATURE_WAKEUP;
    case 'e':
    case ',':
    case ' ':
        return 0;
    case 'd':
        wf_cli_refuse("-u d: Weft has no operations that a GPU starts");
    default:
        wf_cli_refuse("-u takes the letters t, m, s, r, a, x, w and e; not '%c'", letter);
    }
}

static void parse_features(const char *letters, struct wf_info_objects *objects)
{
    objects->handle_errors |= strpbrk(letters, "eE") != NULL;
    for (; *letters; letters++)
        objects->params.features |= feature_of(*letters);
}

/* Returns false if `option` is not about UCP objects. */
static bool parse_object_option(int option, struct wf_info_objects *objects)
{
    static const char *const places[] = {"self", "intra", "inter", NULL};

    switch (option) {
    case 'p':
        objects->context = true;
        return true;
    case 'w':
        objects->worker = true;
        return true;
    case 'e':
        objects->endpoint = true;
        return true;
    case 'm':
        objects->memory = optarg;
        return true;
    case 'u':
        parse_features(optarg, objects);
        return true;
    case 'n':
        objects->params.field_mask |= UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
        objects->params.estimated_num_eps = wf_cli_number(option, optarg, 1, INT_MAX);
        return true;
    case 'N':
        objects->params.field_mask |= UCP_PARAM_FIELD_ESTIMATED_NUM_PPN;
        objects->params.estimated_num_ppn = wf_cli_number(option, optarg, 1, INT_MAX);
        return true;
    case 'P':
        objects->peer = wf_cli_choice(option, optarg, places);
        return true;
    default:
        return false;
    }
}

static void parse_option(int option, char **argv, struct options *options)
{
    static const char *const kinds[] = {"all", "shm", "net", "self", NULL};

    switch (option) {
    case 'v':
        options->version = true;
        break;
    case 'b':
        options->build = true;
        break;
    case 'd':
        options->devices = true;
        break;
    case 't':
        options->transport = optarg;
        break;
    case 'T':
        options->topology = true;
        break;
    case 'c':
        options->setting_flags |= UCS_CONFIG_PRINT_CONFIG;
        break;
    case 'f':
        options->setting_flags |=
            UCS_CONFIG_PRINT_CONFIG | UCS_CONFIG_PRINT_HEADER | UCS_CONFIG_PRINT_DOC;
        break;
    case 'a':
        options->setting_flags |= UCS_CONFIG_PRINT_HIDDEN;
        break;
    case 'C':
        options->setting_flags |= UCS_CONFIG_PRINT_COMMENT_DEFAULT;
        break;
    case 'F':
        options->setting_filter = optarg;
        break;
    case 'D':
        options->device_kind = wf_cli_choice(option, optarg, kinds);
        break;
    case 'h':
    case WF_OPTION_VERSION:
    case '?':
    case ':':
        wf_cli_end_on_option(option, usage, argv);
    default:
        if (!parse_object_option(option, &options->objects))
            wf_cli_refuse("Weft does not have UCX's option -%c; see --help", option);
    }
}

static bool wants_objects(const struct wf_info_objects *objects)
{
    return objects->context || objects->worker || objects->endpoint || objects->memory;
}

static bool wants_config(const struct options *options)
{
    return options->devices || options->topology ||
           (options->setting_flags & UCS_CONFIG_PRINT_CONFIG) || wants_objects(&options->objects);
}

static void parse_options(int argc, char **argv, struct options *options)
{
    static const struct option long_options[] = {
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, WF_OPTION_VERSION},
        {0},
    };
    static const char letters[] = ":vbdt:cfaCF:pwem:u:n:N:D:P:hysTMA:6";

    for (int option; (option = getopt_long(argc, argv, letters, long_options, NULL)) != -1;)
        parse_option(option, argv, options);

    if (optind < argc)
        wf_cli_refuse("unexpected argument '%s'; see --help", argv[optind]);
    if (options->transport && !options->devices)
        wf_cli_refuse("-t needs -d");
    if (!options->version && !options->build && !wants_config(options))
        wf_cli_refuse(
            "choose what to show with -v, -b, -d, -T, -c, -f, -p, -w, -e or -m; see --help");
    if (wants_objects(&options->objects) &&
        !(options->objects.params.features & ~(uint64_t)UCP_FEATURE_WAKEUP))
        wf_cli_refuse("-p, -w, -e and -m need features, such as \"-u t\" for tags; see --help");
}

static ucp_config_t *read_config(void)
{
    ucp_config_t *config;

    wf_cli_check(ucp_config_read(NULL, NULL, &config), "read the settings");
    return config;
}

static void print_devices(const char *transport)
{
    ucp_config_t *config = read_config();

    if (transport)
        wf_cli_check(ucp_config_modify(config, "TLS", transport), "select the transport of -t");
    wf_cli_check(weft_print_devices(config, stdout), "list the devices");
    wf_info_print_uct(transport);
    ucp_config_release(config);
}

static void keep_devices(ucp_config_t *config, enum device_kind kept)
{
    static const char *const settings[] = {NULL, "SHM_DEVICES", "NET_DEVICES", "SELF_DEVICES"};

    for (enum device_kind kind = SHM_DEVICES; kind <= SELF_DEVICES; kind++) {
        if (kept != ALL_DEVICES && kind != kept)
            wf_cli_check(ucp_config_modify(config, settings[kind], ""), "select the devices of -D");
    }
}

static void print_configured(const struct options *options)
{
    ucp_config_t *config = read_config();

    if (options->topology)
        wf_cli_check(weft_print_topology(config, stdout), "show the topology");
    if (options->setting_flags & UCS_CONFIG_PRINT_CONFIG)
        wf_info_print_settings(config, options->setting_flags, options->setting_filter);
    if (wants_objects(&options->objects)) {
        keep_devices(config, options->device_kind);
        wf_info_print_objects(config, &options->objects);
    }
    ucp_config_release(config);
}

int main(int argc, char **argv)
{
    struct options options = {.objects.params.field_mask = UCP_PARAM_FIELD_FEATURES};

    parse_options(argc, argv, &options);
    if (options.version)
        wf_info_print_version();
    if (options.build)
        wf_info_print_build();
    if (options.devices)
        print_devices(options.transport);
    if (wants_config(&options))
        print_configured(&options);
    wf_cli_flush();
    return EXIT_SUCCESS;
}
