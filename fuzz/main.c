/* Chooses the target, and keeps it from reaching anything outside the process. */
#include "fuzz/fuzz.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define OPTION "--target="

enum {
    EXIT_SKIPPED = 77
};

static const target_t *const targets[] = {&api_target,      &protocols_target,  &shm_target,
                                          &tcp_target,      &ib_target,         &addresses_target,
                                          &settings_target, &sysfs_target,      &machines_target,
                                          &profiles_target, &calibration_target};
static const target_t *target;
static bool shows_log;

FILE *nowhere;

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    wf_log_write("fuzz", UCS_LOG_LEVEL_FATAL, format, arguments);
    va_end(arguments);
    abort();
}

/* Every message is formatted, at any level, as its arguments may come from the input. */
WF_PRINTF(2, 3) void __wrap_wf_log(ucs_log_level_t level, const char *format, ...)
{
    int error = errno;
    va_list arguments;
    va_start(arguments, format);
    if (shows_log)
        wf_log_write("Weft", level, format, arguments);
    else
        vfprintf(nowhere, format, arguments);
    va_end(arguments);
    errno = error;
}

/* A peer may announce a payload of any size, and malloc() then refuses. */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=32";
}

static void write_own(const char *path, const char *format, unsigned id)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    dprintf(fd, format, id);
    close(fd);
}

/* With loopback alone, an address that the fuzzer invents leads nowhere. */
static void leave_the_network(void)
{
    unsigned user = geteuid(), group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET)) {
        fprintf(stderr, "Skipped: fuzzing needs a user and a network namespace of its own: %m\n");
        exit(EXIT_SKIPPED);
    }
    /* With no ids, the processes that libFuzzer starts could make no namespaces of their own. */
    write_own("/proc/self/setgroups", "deny", 0);
    write_own("/proc/self/uid_map", "0 %u 1", user);
    write_own("/proc/self/gid_map", "0 %u 1", group);
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    require(!ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}),
            "cannot bring loopback up: %m");
    close(fd);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *first = *argc > 1 ? (*argv)[1] : "";
    for (size_t i = 0; i < WF_COUNT(targets); i++) {
        if (!strncmp(first, OPTION, strlen(OPTION)) &&
            !strcmp(first + strlen(OPTION), targets[i]->name))
            target = targets[i];
    }
    if (!target) {
        fprintf(stderr, "usage: %s " OPTION "NAME INPUT...\nThe targets:", (*argv)[0]);
        for (size_t i = 0; i < WF_COUNT(targets); i++)
            fprintf(stderr, " %s", targets[i]->name);
        fputs("\nWith FUZZ_LOG=y it shows the library's log.\n", stderr);
        exit(2);
    }
    shows_log = getenv("FUZZ_LOG");
    require(nowhere = fopen("/dev/null", "we"), "cannot open /dev/null: %m");
    leave_the_network();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    target->run((input_t){bytes, size});
    return 0;
}
