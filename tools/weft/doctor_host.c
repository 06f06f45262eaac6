/* weft doctor: what the kernel, its limits and a container allow this process. */
#include "base/sysroot.h"
#include "memory/watcher.h"
#include "tools/common/cli.h"
#include "tools/weft/doctor.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENOUGH_LOCKED (1024 * WF_MIB)

/* In a child, since a seccomp filter may kill whoever makes a call that it forbids. */
static bool passes(bool (*probe)(void))
{
    pid_t child = fork();
    if (child < 0)
        wf_cli_fail("cannot start a process: %m");
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        _exit(!probe());
    }
    int status = 1;
    waitpid(child, &status, 0);
    return status == 0;
}

static bool reads_parent(void)
{
    static char source;
    char byte;
    return process_vm_readv(getppid(), &(struct iovec){&byte, 1}, 1, &(struct iovec){&source, 1}, 1,
                            0) == 1;
}

/* Like a peer, a child is no ancestor, and so needs the leave that the library gives. */
bool wf_doctor_can_read_peers(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    return passes(reads_parent);
}

static bool makes_segment(void)
{
    return memfd_create("weft", MFD_CLOEXEC | MFD_ALLOW_SEALING) >= 0;
}

static bool watches_memory(void)
{
    return !wf_watcher_obstacle();
}

static bool has_seccomp(void)
{
    return prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
}

static void check_locked_memory(const struct wf_machine *machine)
{
    struct rlimit limit = {0};
    struct stat status;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    size_t kib = limit.rlim_cur / WF_KIB;
    if (limit.rlim_cur == RLIM_INFINITY)
        wf_doctor_ok("locked memory", "unlimited");
    else if (limit.rlim_cur >= ENOUGH_LOCKED)
        wf_doctor_ok("locked memory", "up to %zu KiB", kib);
    else if (!machine->port_count &&
             !wf_sysroot_stat(machine->settings.sysroot, "sys/class/infiniband_verbs/uverbs0",
                              &status))
        wf_doctor_ok("locked memory", "up to %zu KiB, which would matter only to RDMA", kib);
    else
        wf_doctor_problem("locked memory",
                          "ulimit -l unlimited, after \"* - memlock unlimited\" in "
                          "/etc/security/limits.conf; LimitMEMLOCK=infinity for a service such as "
                          "slurmd; --ulimit memlock=-1 for Docker",
                          "it is limited to %zu KiB, so RDMA copies long messages or fails, unless "
                          "the job has CAP_IPC_LOCK",
                          kib);
}

static void check_ptrace(const struct wf_machine *machine)
{
    static const char harm[] =
        "so a long message within this host waits until its sender makes progress";
    char scope[8];
    wf_sysroot_line(machine->settings.sysroot, scope, sizeof scope,
                    "proc/sys/kernel/yama/ptrace_scope");
    if (scope[0] >= '2')
        wf_doctor_problem("ptrace", "sysctl kernel.yama.ptrace_scope=1; from 3 that takes a reboot",
                          "Yama's scope %s keeps processes from reading each other, %s", scope,
                          harm);
    else if (wf_doctor_can_read_peers())
        wf_doctor_ok("ptrace", "processes can read each other's memory");
    else if (has_seccomp())
        wf_doctor_problem(
            "seccomp",
            "allow process_vm_readv in the seccomp profile; --cap-add SYS_PTRACE does "
            "that for Docker",
            "process_vm_readv is refused, %s", harm);
    else
        wf_doctor_problem("ptrace",
                          "allow ptrace between the job's processes in SELinux or AppArmor",
                          "process_vm_readv is refused, %s", harm);
}

static void check_system_calls(const struct wf_machine *machine)
{
    if (passes(makes_segment))
        wf_doctor_ok("shared memory", "segments can be made");
    else
        wf_doctor_problem("seccomp", "allow memfd_create in the seccomp profile",
                          "memfd_create is refused, so there is no shared memory");
    if (!machine->port_count)
        return;
    if (passes(watches_memory))
        wf_doctor_ok("userfaultfd", "registrations can be cached");
    else
        wf_doctor_problem(
            has_seccomp() ? "seccomp" : "userfaultfd",
            has_seccomp() ? "allow userfaultfd in the seccomp profile"
                          : "use Linux 5.11 or later, with CONFIG_USERFAULTFD",
            "userfaultfd cannot be used, so every long message registers its memory anew");
}

void wf_doctor_check_host(const struct wf_machine *machine)
{
    check_locked_memory(machine);
    check_ptrace(machine);
    check_system_calls(machine);
}
