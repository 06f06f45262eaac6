/* weft run: executes a command in an environment that puts Weft in UCX's place. */
#include "tools/common/cli.h"
#include "tools/weft/commands.h"

#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The shell's statuses. */
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

/* The loader splits LD_PRELOAD at these, and has no way to escape them. */
#define PRELOAD_SEPARATORS ": "

static const char usage[] =
    "Usage: weft run [--] COMMAND [ARGUMENT...]\n"
    "\n"
    "Runs a program that was built for UCX, or the launcher that starts it, on Weft. It preloads\n"
    "Weft's libraries, tells Open MPI, OpenSHMEM and MPICH to use them, and has the launcher pass\n"
    "all that, with your UCX_* settings, to other hosts. Those need Weft at the same path.\n"
    "A variable that you have set keeps its value. The exit status is the command's.\n"
    "\n"
    "Examples:\n"
    "  weft run -- mpirun -n 4 ./solver\n"
    "  weft run -- env                    shows what is set\n";

/* Each comes after those that it needs, so that the loader never searches for one. */
static const char *const libraries[] = {"libucs.so.0", "libucm.so.0", "libucp.so.0", "libuct.so.0"};

/* What makes each MPI pick UCX. `spellings` matches every name under which a user may set it. */
static const struct {
    const char *name;
    const char *value;
    const char *spellings;
} mpi_settings[] = {
    {"OMPI_MCA_pml", "ucx", NULL},
    {"OMPI_MCA_spml", "ucx", NULL},
    /* Open MPI 4 makes shared windows only with osc/sm, whose priority is 100. */
    {"OMPI_MCA_osc", "ucx,sm", NULL},
    {"OMPI_MCA_osc_ucx_priority", "101", NULL},
    {"OMPI_MCA_pml_ucx_tls", "any", "OMPI_MCA_*_ucx_tls"},
    {"OMPI_MCA_pml_ucx_devices", "any", "OMPI_MCA_*_ucx_devices"},
    {"MPIR_CVAR_CH4_NETMOD", "ucx", "MPI*_CH4_NETMOD"},
    {"MPIR_CVAR_NOLOCAL", "1", "MPI*_NO?(_)LOCAL"},
};

/* The variables that ranks on other hosts need, as globs. */
static const char *const forwarded[] = {"LD_PRELOAD", "UCX_*", "WEFT_*", "IBMOCK_*"};

static void set_variable(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        wf_cli_fail("cannot set %s: %m", name);
}

static void append_to_variable(const char *name, char separator, const char *item)
{
    const char *list = getenv(name);

    if (!list || !*list) {
        set_variable(name, item);
        return;
    }
    char *longer = wf_cli_format("%s%c%s", list, separator, item);
    set_variable(name, longer);
    free(longer);
}

/* The names of the variables that match `glob`, each followed by a space. The caller frees it. */
static char *variables_like(const char *glob)
{
    char *names = wf_cli_need(strdup(""));

    for (char **entry = environ; *entry; entry++) {
        char *name = wf_cli_need(strndup(*entry, strcspn(*entry, "=")));
        if (fnmatch(glob, name, FNM_EXTMATCH) == 0) {
            char *longer = wf_cli_format("%s%s ", names, name);
            free(names);
            names = longer;
        }
        free(name);
    }
    return names;
}

/* Goes from this program's folder as the configured libdir lies from the configured bindir. */
void wf_find_library_folder(char folder[PATH_MAX])
{
    const char *bin = WF_BINDIR "/";
    const char *lib = WF_LIBDIR "/";
    size_t common = 0;

    for (size_t i = 0; bin[i] && bin[i] == lib[i]; i++) {
        if (bin[i] == '/')
            common = i + 1;
    }
    if (!realpath("/proc/self/exe", folder))
        wf_cli_fail("cannot find this program through /proc/self/exe: %m");

    char *last = strrchr(folder, '/');
    for (const char *rest = bin + common; last && (rest = strchr(rest, '/')); rest++)
        last = memrchr(folder, '/', (size_t)(last - folder));
    size_t kept = last ? (size_t)(last - folder) : 0;
    snprintf(folder + kept, PATH_MAX - kept, "/%s", lib + common);
}

/* The user's preloads stay first, as sanitizers demand, but for another UCX or Weft. */
static void keep_foreign_preloads(void)
{
    const char *preloads = getenv("LD_PRELOAD");
    char *list = wf_cli_need(strdup(preloads ? preloads : ""));

    set_variable("LD_PRELOAD", "");
    for (char *rest = list, *path; (path = strsep(&rest, PRELOAD_SEPARATORS));) {
        if (*path && fnmatch("libuc[smtp].so*", basename(path), 0) != 0)
            append_to_variable("LD_PRELOAD", ':', path);
    }
    free(list);
}

static void preload_libraries(void)
{
    char folder[PATH_MAX];

    wf_find_library_folder(folder);
    if (strpbrk(folder, PRELOAD_SEPARATORS))
        wf_cli_fail("cannot preload from '%s': move Weft to a path with no space or colon", folder);

    keep_foreign_preloads();
    for (size_t i = 0; i < WF_COUNT(libraries); i++) {
        char *path = wf_cli_format("%s%s", folder, libraries[i]);
        /* The loader would only warn, and the job would run on UCX. */
        if (access(path, R_OK) != 0)
            wf_cli_fail("cannot read %s: %m; run the weft that \"make install\" put in place",
                        path);
        append_to_variable("LD_PRELOAD", ':', path);
        free(path);
    }
}

static void choose_ucx_in_mpi(void)
{
    for (size_t i = 0; i < WF_COUNT(mpi_settings); i++) {
        char *taken = variables_like(mpi_settings[i].spellings ?: mpi_settings[i].name);
        if (!*taken)
            set_variable(mpi_settings[i].name, mpi_settings[i].value);
        free(taken);
    }
}

/*
 * Open MPI 4 has two lists of names to forward, and refuses to have both: the documented one, and
 * the one that -x adds to. So use the first only if the user does.
 */
static void forward_in_open_mpi_4(const char *glob)
{
    const char *list = "OMPI_MCA_mca_base_env_list";
    const char *separator = getenv("OMPI_MCA_mca_base_env_list_delimiter") ?: ";";
    char *names = variables_like(glob);

    if (!getenv(list)) {
        list = "OMPI_MCA_mca_base_env_list_internal";
        separator = ";";
    }
    for (char *rest = names, *name; *(name = strsep(&rest, " "));)
        append_to_variable(list, *separator, name);
    free(names);
}

static void forward_in_open_mpi_5(const char *glob)
{
    static const char list[] = "PMIX_MCA_pmdl_ompi_include_envars";

    if (!getenv(list))
        set_variable(list, "OMPI_*,OPAL_*"); /* its default */
    append_to_variable(list, ',', glob);
}

/* MPICH's and Slurm's launchers need no telling: they pass on the whole environment. */
static void forward_to_other_hosts(void)
{
    for (size_t i = 0; i < WF_COUNT(forwarded); i++) {
        forward_in_open_mpi_4(forwarded[i]);
        forward_in_open_mpi_5(forwarded[i]);
    }
}

int wf_command_run(int argc, char **argv)
{
    wf_cli_take_no_options(argc, argv, usage, true);
    if (optind == argc)
        wf_cli_refuse("name a command to run, as in \"weft run -- mpirun -n 4 ./solver\"");

    preload_libraries();
    choose_ucx_in_mpi();
    forward_to_other_hosts();

    execvp(argv[optind], argv + optind);
    wf_cli_exit(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE, "cannot run '%s': %m",
                argv[optind]);
}
