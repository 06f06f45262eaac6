/* weft doctor PROGRAM: holds what a program and its libraries import to what Weft exports. */
#include "api/unavailable.h"
#include "tools/common/cli.h"
#include "tools/weft/commands.h"
#include "tools/weft/doctor.h"
#include "tools/weft/doctor_symbols.h"

#include <argz.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OUR_LIBRARIES "libuc[smtp].so.0"

/* A set of names, as an argz vector. */
struct names {
    char *text;
    size_t size;
};

struct survey {
    struct names ours, hollow; /* the latter exist only so that programs load */
    struct names binaries, lost;
    struct names others; /* of UCX's form, and defined by the binaries themselves */
    struct names imports;
    bool embeds_ucx;
};

#define for_each_name(name, names) \
    for (const char *name = NULL; (name = argz_next((names).text, (names).size, name));)

static bool has(struct names names, const char *wanted)
{
    for_each_name (name, names) {
        if (strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}

/* False if it was there already. */
static bool add(struct names *names, const char *name)
{
    if (has(*names, name))
        return false;
    if (argz_add(&names->text, &names->size, name) != 0)
        wf_cli_need(NULL);
    return true;
}

static size_t count(struct names names)
{
    return argz_count(names.text, names.size);
}

/* Ends the set, which is then one string. */
static const char *joined(struct names names)
{
    argz_stringify(names.text, names.size, ' ');
    return names.text;
}

static bool is_ucxs(const char *name)
{
    return fnmatch("uc[smtp]_*", name, 0) == 0 || fnmatch("weft_*", name, 0) == 0;
}

/* ---- gathering ---- */

static void note_export(void *state, const struct wf_symbol *symbol)
{
    struct survey *survey = state;
    if (!symbol->is_dynamic || !symbol->is_defined || !is_ucxs(symbol->name))
        return;
    add(&survey->ours, symbol->name);
    if (strcmp(symbol->section, WF_UNAVAILABLE_SECTION) == 0)
        add(&survey->hollow, symbol->name);
}

static void find_exports(struct survey *survey)
{
    char folder[PATH_MAX];
    wf_find_library_folder(folder);
    for (const char *letter = "smtp"; *letter; letter++) {
        char *path = wf_cli_format("%slibuc%c.so.0", folder, *letter);
        if (!wf_symbols_visit(path, note_export, survey))
            wf_cli_fail("%s is damaged; install Weft again", path);
        free(path);
    }
}

static void add_binary(struct survey *survey, const char *path);

/* Open MPI may keep its use of UCX in plug-ins, which the loader does not list. */
static void add_plugins(struct survey *survey, const char *libmpi)
{
    if (fnmatch("libmpi.so*", basename(libmpi), 0) != 0)
        return;
    char *pattern = wf_cli_format("%.*s/{,openmpi/lib/}openmpi*/mca_*_uc[xt].so",
                                  (int)(strrchr(libmpi, '/') - libmpi), libmpi);
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_binary(survey, found.gl_pathv[i]);
    globfree(&found);
    free(pattern);
}

static void add_library(void *state, const char *name, const char *path)
{
    struct survey *survey = state;
    char real[PATH_MAX];
    if (fnmatch(OUR_LIBRARIES, basename(name), 0) == 0)
        return;
    if (!path || !realpath(path, real))
        add(&survey->lost, name);
    else if (add(&survey->binaries, real))
        add_plugins(survey, real);
}

static void add_binary(struct survey *survey, const char *path)
{
    add(&survey->binaries, path);
    wf_libraries_visit(path, add_library, survey);
    add_plugins(survey, path);
}

/* Data that a program imports is defined in it too, as room for the loader's copy. */
static bool is_copied(const struct wf_symbol *symbol)
{
    return strcmp(symbol->section, ".bss") == 0 || strcmp(symbol->section, ".data.rel.ro") == 0;
}

static void note_definition(void *state, const struct wf_symbol *symbol)
{
    struct survey *survey = state;
    if (symbol->is_defined && symbol->is_dynamic && !is_copied(symbol) && is_ucxs(symbol->name))
        add(&survey->others, symbol->name);
    survey->embeds_ucx |= symbol->is_defined && strcmp(symbol->name, "ucp_init_version") == 0;
}

static void note_import(void *state, const struct wf_symbol *symbol)
{
    struct survey *survey = state;
    if (symbol->is_dynamic && !symbol->is_weak && is_ucxs(symbol->name) &&
        (!symbol->is_defined || is_copied(symbol)) && !has(survey->others, symbol->name))
        add(&survey->imports, symbol->name);
}

/* ---- judging ---- */

/* False if it imports nothing. */
static bool judge(struct survey *survey, const char *binary)
{
    struct names missing = {0}, hollow = {0};
    survey->imports.size = 0;
    wf_symbols_visit(binary, note_import, survey);
    for_each_name (name, survey->imports) {
        if (!has(survey->ours, name))
            add(&missing, name);
        else if (has(survey->hollow, name))
            add(&hollow, name);
    }
    size_t all = count(survey->imports), missing_count = count(missing),
           hollow_count = count(hollow);
    if (missing_count)
        wf_doctor_problem(binary, "build it without the part that needs those, or run it on UCX",
                          "Weft lacks %zu of the %zu symbols that it imports: %s", missing_count,
                          all, joined(missing));
    else if (all)
        wf_doctor_ok(binary, "Weft has all that it imports, %zu symbol%s", all,
                     all == 1 ? "" : "s");
    if (hollow_count)
        wf_doctor_note(binary, "%zu exist only so that it loads, and fail if called: %s",
                       hollow_count, joined(hollow));
    free(missing.text);
    free(hollow.text);
    return all;
}

/* As the shell would, but a file in this folder comes first. */
static void find_program(const char *name, char path[PATH_MAX])
{
    struct stat status;
    if (realpath(name, path) && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        return;
    wf_span_t folders = wf_span(strchr(name, '/') ? "" : getenv("PATH") ?: ""), folder;
    while (wf_span_next(&folders, ":", &folder)) {
        char candidate[PATH_MAX] = "";
        wf_text_append(candidate, sizeof candidate, "%.*s/%s", WF_SPAN_ARGS(folder), name);
        if (access(candidate, X_OK) == 0 && realpath(candidate, path))
            return;
    }
    wf_cli_fail("there is no program '%s'; give its path", name);
}

void wf_doctor_check_program(const char *name)
{
    char path[PATH_MAX];
    struct survey survey = {0};
    find_program(name, path);
    if (!wf_symbols_visit(path, note_definition, &survey))
        wf_cli_fail(
            "%s is no whole ELF binary; for a script, name the program or library that it runs",
            path);
    find_exports(&survey);
    add_binary(&survey, path);
    for_each_name (binary, survey.binaries)
        wf_symbols_visit(binary, note_definition, &survey);

    bool imports = false;
    for_each_name (binary, survey.binaries)
        imports |= judge(&survey, binary);
    for_each_name (library, survey.lost)
        wf_doctor_problem(library, "install it, or add its folder to LD_LIBRARY_PATH",
                          "the loader does not find it, so its imports are unknown");
    if (survey.embeds_ucx)
        wf_doctor_problem(path, "link it with the shared libucp.so.0",
                          "UCP is linked in statically, so Weft cannot take its place");
    else if (!imports)
        wf_doctor_note(path,
                       "it imports nothing of UCX; if it loads a plug-in that does, name that");

    struct names *sets[] = {&survey.ours, &survey.hollow, &survey.binaries,
                            &survey.lost, &survey.others, &survey.imports};
    for (size_t i = 0; i < WF_COUNT(sets); i++)
        free(sets[i]->text);
}
