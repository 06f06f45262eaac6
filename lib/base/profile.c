/* Records the scopes of programs and of the library, for each thread apart. */
#include "base/log.h"
#include "base/profile_internal.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    FIRST_CAPACITY = 1024
};

const char *ucs_profile_mode_names[] = {"accum", "log", NULL};

static ucs_profile_context_t process;
ucs_profile_context_t *ucs_profile_default_ctx = &process;
static _Atomic bool is_configured;

/* Over what follows, and each profile's list of threads. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static wf_list_t profiles = {&profiles, &profiles};
/* Of all profiles, so that an id stays good when one ends. An id is the index plus 1. */
static ucs_profile_location_t *locations;
static size_t location_count;

/* ---- starting and ending ---- */

static void hold(void)
{
    pthread_mutex_lock(&lock);
}

static void let_go(void)
{
    pthread_mutex_unlock(&lock);
}

static void free_threads(ucs_profile_context_t *profile)
{
    wf_list_for_each (thread, &profile->threads, wf_profile_thread_t, node) {
        free(thread->totals);
        free(thread->log);
        free(thread);
    }
    wf_list_init(&profile->threads);
}

/* The parent saves these. They are not freed, since a thread may have been changing one. */
static void forget_after_fork(void)
{
    wf_list_for_each (profile, &profiles, ucs_profile_context_t, node) {
        wf_list_init(&profile->threads);
        pthread_setspecific(profile->own_thread, NULL);
    }
    let_go();
}

static void watch_forks(void)
{
    pthread_atfork(hold, let_go, forget_after_fork);
}

static bool start(ucs_profile_context_t *profile, unsigned mode, const char *file, size_t log_size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (!(profile->file = strdup(file)) || pthread_key_create(&profile->own_thread, NULL)) {
        wf_warn("cannot start the profile %s: out of memory, or of thread keys", file);
        free(profile->file);
        return false;
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    profile->epoch = (wf_time_t)now.tv_sec * WF_SECOND + (wf_time_t)now.tv_nsec - wf_now();
    profile->most_records = wf_max(log_size / sizeof(ucs_profile_record_t), 1);
    wf_list_init(&profile->threads);
    wf_list_append(&profiles, &profile->node);
    profile->mode = mode;
    return true;
}

void wf_profile_configure(const wf_settings_t *settings)
{
    if (settings->profile_mode) {
        hold();
        if (!process.mode)
            start(&process, settings->profile_mode, settings->profile_file,
                  settings->profile_log_size);
        let_go();
    }
    is_configured = true;
}

bool wf_profile_is_on(void)
{
    return process.mode;
}

ucs_status_t ucs_profile_init(unsigned profile_mode, const char *file_name, size_t max_file_size,
                              ucs_profile_context_t **ctx_p)
{
    if (!ctx_p || (profile_mode && !file_name)) {
        wf_error("ucs_profile_init: give a file's name, and a place for the context");
        return UCS_ERR_INVALID_PARAM;
    }
    ucs_profile_context_t *profile = calloc(1, sizeof *profile);
    hold();
    bool is_ready =
        profile && (!profile_mode || start(profile, profile_mode, file_name, max_file_size));
    let_go();
    if (!is_ready) {
        free(profile);
        return UCS_ERR_NO_MEMORY;
    }
    *ctx_p = profile;
    return UCS_OK;
}

void ucs_profile_dump(ucs_profile_context_t *ctx)
{
    if (!ctx || !ctx->mode)
        return;
    hold();
    /* Our own lock is not needed, and is held if a signal's handler has called exit(). */
    const wf_profile_thread_t *own = pthread_getspecific(ctx->own_thread);
    bool has_news = false;
    wf_list_for_each (thread, &ctx->threads, wf_profile_thread_t, node) {
        if (thread != own)
            pthread_mutex_lock(&thread->lock);
        has_news |= thread->first != 0;
    }
    if (has_news)
        wf_profile_save(ctx, locations, location_count);
    wf_list_for_each (thread, &ctx->threads, wf_profile_thread_t, node) {
        free(thread->totals);
        free(thread->log);
        thread->totals = NULL;
        thread->log = NULL;
        thread->first = thread->total_count = thread->capacity = thread->next = thread->kept = 0;
        if (thread != own)
            pthread_mutex_unlock(&thread->lock);
    }
    let_go();
}

void ucs_profile_cleanup(ucs_profile_context_t *ctx)
{
    ucs_profile_dump(ctx);
    if (!ctx || ctx == &process)
        return;
    if (ctx->mode) {
        hold();
        wf_list_remove(&ctx->node);
        let_go();
        free_threads(ctx);
        pthread_key_delete(ctx->own_thread);
        free(ctx->file);
    }
    free(ctx);
}

__attribute__((destructor)) static void save_at_exit(void)
{
    ucs_profile_dump(&process);
}

/* ---- recording ---- */

static wf_profile_thread_t *own_thread(ucs_profile_context_t *profile)
{
    wf_profile_thread_t *thread = pthread_getspecific(profile->own_thread);
    if (thread || !(thread = calloc(1, sizeof *thread)))
        return thread;
    pthread_mutex_init(&thread->lock, NULL);
    thread->tid = (uint32_t)gettid();
    pthread_setspecific(profile->own_thread, thread);
    hold();
    wf_list_append(&profile->threads, &thread->node);
    let_go();
    return thread;
}

static ucs_profile_loc_id_t add_location(ucs_profile_type_t type, const wf_profile_site_t *site)
{
    ucs_profile_location_t *more = location_count < SHRT_MAX
                                       ? reallocarray(locations, location_count + 1, sizeof *more)
                                       : NULL;
    if (!more) {
        wf_warn("%s:%d is left out of the profile, which has no room for more than %zu locations",
                site->file, site->line, location_count);
        return UCS_PROFILE_LOC_ID_DISABLED;
    }
    locations = more;
    ucs_profile_location_t *location = &locations[location_count++];
    *location = (ucs_profile_location_t){.line = site->line, .type = (uint8_t)type};
    snprintf(location->file, sizeof location->file, "%s", basename(site->file));
    snprintf(location->function, sizeof location->function, "%s", site->function);
    snprintf(location->name, sizeof location->name, "%s", site->name);
    return (ucs_profile_loc_id_t)location_count;
}

static ucs_profile_loc_id_t identify(ucs_profile_type_t type, const wf_profile_site_t *site,
                                     volatile ucs_profile_loc_id_t *place)
{
    ucs_profile_loc_id_t id = __atomic_load_n(place, __ATOMIC_RELAXED);
    if (id != UCS_PROFILE_LOC_ID_UNKNOWN)
        return id;
    hold();
    if ((id = *place) == UCS_PROFILE_LOC_ID_UNKNOWN)
        __atomic_store_n(place, id = add_location(type, site), __ATOMIC_RELAXED);
    let_go();
    return id;
}

static void accumulate(wf_profile_thread_t *thread, ucs_profile_type_t type, size_t location)
{
    wf_time_t spent = 0;
    if (type == UCS_PROFILE_TYPE_SCOPE_BEGIN && thread->depth++ < UCS_PROFILE_STACK_MAX)
        thread->begun[thread->depth - 1] = thread->last;
    if (type == UCS_PROFILE_TYPE_SCOPE_END && thread->depth &&
        --thread->depth < UCS_PROFILE_STACK_MAX)
        spent = thread->last - wf_max(thread->begun[thread->depth], thread->first);

    if (location >= thread->total_count) {
        size_t count = 2 * (location + 1);
        ucs_profile_thread_location_t *more = reallocarray(thread->totals, count, sizeof *more);
        if (!more)
            return;
        memset(more + thread->total_count, 0, (count - thread->total_count) * sizeof *more);
        thread->totals = more;
        thread->total_count = count;
    }
    thread->totals[location].total_time += spent;
    thread->totals[location].count++;
}

static void append(wf_profile_thread_t *thread, size_t most, const ucs_profile_record_t *record)
{
    if (thread->next == thread->capacity) {
        size_t capacity = wf_min(wf_max(2 * thread->capacity, FIRST_CAPACITY), most);
        ucs_profile_record_t *more =
            capacity > thread->capacity ? reallocarray(thread->log, capacity, sizeof *more) : NULL;
        if (more) {
            thread->log = more;
            thread->capacity = capacity;
        } else if (thread->log) {
            thread->next = 0;
        } else {
            return;
        }
    }
    thread->log[thread->next++] = *record;
    thread->kept = wf_min(thread->kept + 1, thread->capacity);
}

typedef struct {
    ucs_profile_type_t type;
    ucs_profile_loc_id_t id;
    uint32_t param32;
    uint64_t param64;
    bool is_idle;
} event_t;

static void record(ucs_profile_context_t *profile, const event_t *event)
{
    wf_profile_thread_t *thread = event->id > 0 ? own_thread(profile) : NULL;
    if (!thread)
        return;
    uint32_t location = (uint32_t)event->id - 1;
    pthread_mutex_lock(&thread->lock);
    thread->last = wf_now() + profile->epoch;
    if (!thread->first)
        thread->first = thread->last;
    if (profile->mode & UCS_BIT(UCS_PROFILE_MODE_ACCUM))
        accumulate(thread, event->type, location);
    if (event->is_idle && thread->has_just_begun && thread->kept) {
        thread->next--;
        thread->kept--;
    } else if (profile->mode & UCS_BIT(UCS_PROFILE_MODE_LOG)) {
        append(thread, profile->most_records,
               &(ucs_profile_record_t){thread->last, event->param64, event->param32, location});
    }
    thread->has_just_begun = event->type == UCS_PROFILE_TYPE_SCOPE_BEGIN;
    pthread_mutex_unlock(&thread->lock);
}

/* A program may record before ucp_init(), or never call it. */
static WF_COLD void configure_early(void)
{
    wf_settings_t settings;
    if (wf_settings_read(&settings, NULL, NULL) == UCS_OK)
        wf_profile_configure(&settings);
    is_configured = true;
}

void ucs_profile_record(ucs_profile_context_t *ctx, ucs_profile_type_t type, const char *name,
                        uint32_t param32, uint64_t param64, const char *file, int line,
                        const char *function, volatile ucs_profile_loc_id_t *loc_id_p)
{
    if (ctx == &process && !is_configured)
        configure_early();
    if (!ctx || !ctx->mode) {
        __atomic_store_n(loc_id_p, UCS_PROFILE_LOC_ID_DISABLED, __ATOMIC_RELAXED);
        return;
    }
    wf_profile_site_t site = {.name = name, .file = file, .function = function, .line = line};
    record(ctx, &(event_t){type, identify(type, &site, loc_id_p), param32, param64, false});
}

static void record_own(wf_profile_site_t *site, event_t event)
{
    if (!process.mode)
        return;
    event.id = identify(event.type, site, &site->id);
    record(&process, &event);
}

void wf_profile_begin(void)
{
    static wf_profile_site_t site = WF_PROFILE_SITE("");
    record_own(&site, (event_t){.type = UCS_PROFILE_TYPE_SCOPE_BEGIN});
}

void wf_profile_end(wf_profile_site_t *site, size_t bytes)
{
    record_own(site, (event_t){.type = UCS_PROFILE_TYPE_SCOPE_END, .param64 = bytes});
}

void wf_profile_end_idle(wf_profile_site_t *site)
{
    record_own(site, (event_t){.type = UCS_PROFILE_TYPE_SCOPE_END, .is_idle = true});
}
