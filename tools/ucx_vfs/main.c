/* ucx_vfs: mounts and unmounts the tree. */
#include "tools/common/cli.h"
#include "tools/ucx_vfs/tree.h"

#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: ucx_vfs [-d FOLDER] [-f] [-o OPTIONS] [-v] [start | stop]\n"
    "\n"
    "Mounts the counters and queues of your running Weft processes as files.\n"
    "Each process is a folder, named by its id, with what `weft top --json` shows of it.\n"
    "\n"
    "Actions:\n"
    "  start       mount, and serve in the background (the default)\n"
    "  stop        unmount, which ends the server\n"
    "\n"
    "Options:\n"
    "  -d FOLDER   where to mount (default /tmp/ucx); it is made if it is missing\n"
    "  -f          stay in the foreground, until stopped or interrupted\n"
    "  -o OPTIONS  further mount options, for FUSE\n"
    "  -v          print each request, in the foreground\n"
    "  -h, --help  print this help\n"
    "  --version   print the version\n"
    "\n"
    "Example:\n"
    "  ucx_vfs && grep -r . /tmp/ucx/*/workers/*/waiting; ucx_vfs stop\n";

/* Without a look at the folder itself, which fails if its server was killed. */
static char *locate(const char *folder)
{
    char *parent = wf_cli_need(strdup(folder)), *name = wf_cli_need(strdup(folder));
    char *path = realpath(dirname(parent), NULL);
    if (!path)
        wf_cli_fail("cannot find the folder that holds %s: %m", folder);
    char *located = wf_cli_format("%s/%s", path[1] ? path : "", basename(name));
    free(path);
    free(name);
    free(parent);
    return located;
}

static bool is_mounted(const char *folder)
{
    FILE *mounts = setmntent("/proc/self/mounts", "r");
    if (!mounts)
        wf_cli_fail("cannot read /proc/self/mounts: %m");
    bool found = false;
    for (const struct mntent *mount; !found && (mount = getmntent(mounts));)
        found = strcmp(mount->mnt_dir, folder) == 0 && strcmp(mount->mnt_type, "fuse.ucx_vfs") == 0;
    endmntent(mounts);
    return found;
}

static _Noreturn void stop(const char *folder)
{
    if (!is_mounted(folder))
        wf_cli_fail("nothing of ucx_vfs is mounted on %s; name its folder with -d", folder);
    execlp("fusermount3", "fusermount3", "-u", "-z", "--", folder, (char *)NULL);
    wf_cli_fail("cannot run fusermount3: %m; install the package fuse3");
}

/* Under /tmp, another user may have put a folder or a link there first. */
static void prepare(const char *folder)
{
    struct stat status;
    if (is_mounted(folder))
        wf_cli_fail("%s is mounted already; `ucx_vfs stop` unmounts it", folder);
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        wf_cli_fail("cannot make %s: %m; choose another folder with -d", folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        wf_cli_fail("%s is not a folder of yours; choose another with -d", folder);
}

static void serve(const char *folder, struct fuse_args *arguments, bool in_foreground)
{
    prepare(folder);
    struct fuse *fuse = fuse_new(arguments, &wf_vfs_operations, sizeof wf_vfs_operations, NULL);
    if (!fuse)
        wf_cli_refuse("FUSE does not take the options of -o; see mount.fuse3(8)");
    if (fuse_mount(fuse, folder) != 0)
        wf_cli_fail("cannot mount %s, which needs /dev/fuse and fusermount3; `weft top --json` "
                    "shows the same without them",
                    folder);
    bool failed = fuse_set_signal_handlers(fuse_get_session(fuse)) != 0 ||
                  fuse_daemonize(in_foreground) != 0 || fuse_loop(fuse) < 0;
    fuse_remove_signal_handlers(fuse_get_session(fuse));
    fuse_unmount(fuse);
    fuse_destroy(fuse);
    if (failed)
        wf_cli_fail("cannot serve %s", folder);
}

static void add_option(struct fuse_args *arguments, const char *option)
{
    if (fuse_opt_add_arg(arguments, "-o") != 0 || fuse_opt_add_arg(arguments, option) != 0)
        wf_cli_fail("out of memory");
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, WF_OPTION_VERSION}, {0}};
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    const char *given = "/tmp/ucx";
    bool in_foreground = false;
    fuse_opt_add_arg(&arguments, argv[0]);
    for (int option; (option = getopt_long(argc, argv, ":d:fo:vh", options, NULL)) != -1;) {
        if (option == 'd')
            given = optarg;
        else if (option == 'o' || option == 'v')
            add_option(&arguments, option == 'o' ? optarg : "debug");
        else if (option != 'f')
            wf_cli_end_on_option(option, help, argv);
        in_foreground |= option == 'f' || option == 'v';
    }
    add_option(&arguments, "ro,fsname=weft,subtype=ucx_vfs");

    const char *action = optind < argc ? argv[optind] : "start";
    if (optind + 1 < argc || !(wf_cli_matches(action, "start") || wf_cli_matches(action, "stop")))
        wf_cli_refuse("give one action, start or stop, not '%s'; see --help", argv[argc - 1]);
    char *folder = locate(given);
    if (wf_cli_matches(action, "stop"))
        stop(folder);
    serve(folder, &arguments, in_foreground);
    free(folder);
    fuse_opt_free_args(&arguments);
    return EXIT_SUCCESS;
}
