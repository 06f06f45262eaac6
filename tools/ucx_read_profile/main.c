/* ucx_read_profile: the command line. */
#include "base/text.h"
#include "tools/common/cli.h"
#include "tools/ucx_read_profile/profile.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

static const char usage[] =
    "Usage: ucx_read_profile [-T THREADS] [-t UNIT] [-r] FILE...\n"
    "       ucx_read_profile --trace [-T THREADS] FILE...\n"
    "\n"
    "Shows the profiles that processes have saved under UCX_PROFILE_MODE.\n"
    "The mode accum gives a table of totals, and log a call tree or a trace. Of a damaged file it\n"
    "shows what can be read, names the rest, and exits with status 1.\n"
    "\n"
    "  -T THREADS   the threads to show, counted from 1, such as 1,3; or all (the default)\n"
    "  -t UNIT      of time: sec, msec, usec (the default) or nsec\n"
    "  -r           has no effect: the output is always plain, and never goes to a pager\n"
    "  --trace      print Chrome trace JSON, for Perfetto, with all the files on one timeline\n"
    "  -h, --help   this text\n"
    "  --version    Weft's version\n"
    "\n"
    "Example:\n"
    "  UCX_PROFILE_MODE=accum,log weft run -- mpirun -n 4 ./solver\n"
    "  ucx_read_profile --trace ucx_*.prof >solver.json\n";

enum {
    OPTION_TRACE = WF_OPTION_VERSION + 1
};

struct options {
    const char *threads;
    struct wf_time_unit unit;
    bool trace;
};

static struct wf_time_unit parse_unit(const char *text)
{
    static const char *const names[] = {"sec", "msec", "usec", "nsec", NULL};
    static const double in_second[] = {1, 1e3, 1e6, 1e9};
    unsigned index = wf_cli_choice('t', text, names);
    return (struct wf_time_unit){names[index], in_second[index]};
}

static struct options parse_options(int argc, char **argv)
{
    static const struct option names[] = {
        {"trace", no_argument, NULL, OPTION_TRACE},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, WF_OPTION_VERSION},
        {0},
    };
    struct options options = {.threads = "all", .unit = parse_unit("usec")};
    for (int option; (option = getopt_long(argc, argv, ":T:t:rh", names, NULL)) != -1;) {
        switch (option) {
        case 'T':
            options.threads = optarg;
            break;
        case 't':
            options.unit = parse_unit(optarg);
            break;
        case 'r':
            break;
        case OPTION_TRACE:
            options.trace = true;
            break;
        default:
            wf_cli_end_on_option(option, usage, argv);
        }
    }
    if (optind == argc)
        wf_cli_refuse("name a profile, such as ucx_HOST_PID.prof; see --help");
    return options;
}

static void choose_threads(struct wf_profile *profile, const char *list, const char *path)
{
    if (wf_cli_matches(list, "all"))
        return;
    for (size_t i = 0; i < profile->thread_count; i++)
        profile->threads[i].is_hidden = true;
    for (wf_span_t rest = wf_span(list), item; wf_span_next(&rest, ", ", &item);) {
        size_t number;
        if (!wf_span_take_number(&item, &number) || item.length || !number ||
            number > profile->thread_count)
            wf_cli_refuse("-T takes all, or numbers from 1 to %zu, the threads of %s; not '%s'",
                          profile->thread_count, path, list);
        profile->threads[number - 1].is_hidden = false;
    }
}

/* NULL, after saying why, if it cannot be read. */
static const void *map_file(const char *path, size_t *size)
{
    struct stat status;
    const void *bytes = MAP_FAILED;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) != 0) {
        warn("cannot read %s", path);
    } else if (!S_ISREG(status.st_mode)) {
        warnx("cannot read %s: it is no regular file", path);
    } else {
        *size = (size_t)status.st_size;
        bytes = *size ? mmap(NULL, *size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
        if (bytes == MAP_FAILED)
            warn("cannot read %s", path);
    }
    if (fd >= 0)
        close(fd);
    return bytes == MAP_FAILED ? NULL : bytes;
}

/* False if there is nothing to show. Sets `*status` if anything is amiss. */
static bool load(struct wf_profile *profile, const char *path, const struct options *options,
                 int *status)
{
    size_t size;
    const void *bytes = map_file(path, &size);
    bool is_usable = bytes && wf_profile_read(profile, bytes, size);
    if (bytes && profile->damage[0])
        warnx(is_usable ? "%s is damaged, and shown in part: %s" : "cannot read %s: %s", path,
              profile->damage);
    if (is_usable && options->trace && !wf_profile_has(profile, UCS_PROFILE_MODE_LOG)) {
        warnx("%s has no log to trace; run the job with UCX_PROFILE_MODE=log", path);
        wf_profile_free(profile);
        is_usable = false;
    }
    if (!is_usable || profile->damage[0])
        *status = EXIT_FAILURE;
    if (is_usable)
        choose_threads(profile, options->threads, path);
    return is_usable;
}

static int by_rank(const void *left, const void *right)
{
    const struct wf_profile *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
    struct wf_profile *profiles = wf_cli_need(calloc((size_t)argc, sizeof *profiles));
    size_t count = 0;
    int status = EXIT_SUCCESS;
    for (int i = optind; i < argc; i++)
        count += load(&profiles[count], argv[i], &options, &status);
    qsort(profiles, count, sizeof *profiles, by_rank);

    if (options.trace && count)
        wf_profiles_print_trace(profiles, count, stdout);
    for (size_t i = 0; i < count; i++) {
        if (!options.trace)
            wf_profile_print(&profiles[i], &options.unit, stdout);
        wf_profile_free(&profiles[i]);
    }
    free(profiles);
    wf_cli_flush();
    return status;
}
