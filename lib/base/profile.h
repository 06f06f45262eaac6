/* The library's own scopes in the profile of the process. docs/profiling.md describes it. */
#ifndef WF_BASE_PROFILE_H
#define WF_BASE_PROFILE_H

#include "base/settings.h"

/* A profile keeps these variables, so that its reader can name the rank. The first counts most. */
#define WF_PROFILE_RANK_VARIABLES "OMPI_COMM_WORLD_RANK PMIX_RANK PMI_RANK SLURM_PROCID RANK"

/* Where a scope is in the source. Each is static, and made by WF_PROFILE_SITE. */
typedef struct {
    const char *name, *file, *function;
    int line;
    short id;
} wf_profile_site_t;

#define WF_PROFILE_SITE(name)                  \
    {                                          \
        name, __FILE__, __func__, __LINE__, -1 \
    }

/* Starts the profile of the process, if the settings ask for one and it has none yet. */
void wf_profile_configure(const wf_settings_t *settings);

bool wf_profile_is_on(void);

/* These do nothing while it is off. */
void wf_profile_begin(void);
void wf_profile_end(wf_profile_site_t *site, size_t bytes);

/* Ends a scope that counts in the totals, but stays out of the log unless it holds others. */
void wf_profile_end_idle(wf_profile_site_t *site);

static inline void wf_profile_leave(wf_profile_site_t *const *site)
{
    wf_profile_end(*site, 0);
}

/* Times the rest of the block. It costs two calls, so it is for what is slow in any case. */
#define WF_PROFILE_SCOPE(name)                                                           \
    static wf_profile_site_t scope_site_ = WF_PROFILE_SITE(name);                        \
    wf_profile_site_t *const scope_ __attribute__((cleanup(wf_profile_leave), unused)) = \
        (wf_profile_begin(), &scope_site_)

#endif
