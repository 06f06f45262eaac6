/* ucx_info -v and -b: which library this is, and how it was built. */
#include "tools/ucx_info/info.h"

#include "config.h"

#include <dlfcn.h>

void wf_info_print_version(void)
{
    Dl_info library;

    printf("# Library version: %s\n", ucp_get_version_string());
    if (dladdr(dlsym(RTLD_DEFAULT, "ucs_status_string"), &library))
        printf("# Library path: %s\n", library.dli_fname);
    printf("# API headers version: %d.%d.0\n", UCP_API_MAJOR, UCP_API_MINOR);
    puts("# Implementation: Weft " PACKAGE_VERSION);
    puts("# Configured with:" WF_CONFIGURE_FLAGS);
}

void wf_info_print_build(void)
{
    static const struct {
        const char *name;
        const char *value;
    } facts[] = {
        /* Scripts look for these names of UCX's. */
        {"ENABLE_MT", "1"},
        {"ENABLE_PARAMS_CHECK", "1"},
#ifdef HAVE_VERBS
        {"HAVE_IB", "1"},
#endif
        {"PACKAGE_NAME", "\"" PACKAGE_NAME "\""},
        {"PACKAGE_VERSION", "\"" PACKAGE_VERSION "\""},
        {"UCX_CONFIGURE_FLAGS", "\"" WF_CONFIGURE_FLAGS "\""},
        {"WEFT_BUILD_HOST", "\"" WF_BUILD_HOST "\""},
        {"WEFT_COMPILER_VERSION", "\"" __VERSION__ "\""},
        {"WEFT_LIBDIR", "\"" WF_LIBDIR "\""},
        {"WEFT_SYSCONFDIR", "\"" WF_SYSCONFDIR "\""},
    };

    for (size_t i = 0; i < WF_COUNT(facts); i++)
        printf("#define %-25s %s\n", facts[i].name, facts[i].value);
}
