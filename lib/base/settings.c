/* Applies assignments to a wf_settings_t, and says what is wrong with the ones that cannot be. */
#include "base/log.h"
#include "base/settings_internal.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    wf_settings_t *settings;
    const char *prefix;
    bool saw_unknown_name;
} reading_t;

bool wf_setting_parse(wf_settings_t *settings, const wf_setting_t *setting, wf_span_t *value)
{
    char *field = (char *)settings + setting->offset;
    if (!setting->type->format) {
        memcpy(field, value->start, value->length);
        field[value->length] = '\0';
    }
    return setting->type->parse(settings, field, value);
}

static bool assign(wf_settings_t *settings, const wf_setting_t *setting,
                   const wf_assignment_t *given)
{
    wf_span_t wrong = given->value;
    if (wrong.length >= WF_SETTING_TEXT_SIZE) {
        wf_error("%s%s is %zu characters long; shorten it to at most %d", given->place, given->key,
                 wrong.length, WF_SETTING_TEXT_SIZE - 1);
        return false;
    }
    if (wf_setting_parse(settings, setting, &wrong))
        return true;

    char syntax[WF_SETTING_SYNTAX_SIZE] = "";
    wf_setting_syntax(setting, syntax, sizeof syntax);
    wf_error("%s%s=%.*s: '%.*s' is not valid. Expected %s", given->place, given->key,
             WF_SPAN_ARGS(given->value), WF_SPAN_ARGS(wrong), syntax);
    return false;
}

/* Keeps the latest value so that it can be printed, for as many as there is room for. */
static void remember_ignored(wf_settings_t *settings, const char *name, wf_span_t value)
{
    char *line = settings->ignored;
    size_t name_length = strlen(name);
    while (*line) {
        char *next = strchr(line, '\n') + 1;
        if (strncmp(line, name, name_length) == 0 && line[name_length] == '=')
            memmove(line, next, strlen(next) + 1);
        else
            line = next;
    }
    value.length = wf_min(value.length, strcspn(value.start, "\n"));
    if (!wf_text_append(settings->ignored, sizeof settings->ignored, "%s=%.*s\n", name,
                        WF_SPAN_ARGS(value)))
        *line = '\0';
}

/* Returns UCS_ERR_NO_ELEM, without a message, for a name that nobody knows. */
static ucs_status_t apply(wf_settings_t *settings, const char *name, const wf_assignment_t *given)
{
    const wf_setting_t *setting = wf_setting_find(name);
    if (setting)
        return assign(settings, setting, given) ? UCS_OK : UCS_ERR_INVALID_PARAM;
    if (!wf_setting_is_ignored(name))
        return UCS_ERR_NO_ELEM;
    remember_ignored(settings, name, given->value);
    return UCS_OK;
}

/* What follows UCX_ or PREFIX_UCX_. It is NULL for another program's prefix, and "" for a key
 * that has no UCX_ at all. */
static const char *name_in(const char *key, const char *prefix)
{
    wf_span_t name = wf_span(key);
    if (wf_span_take_prefix(&name, "UCX_"))
        return name.start;
    if (prefix && wf_span_take_prefix(&name, prefix) && wf_span_take_prefix(&name, "_UCX_"))
        return name.start;
    return strstr(key, "_UCX_") ? NULL : "";
}

static bool visit_to_apply(void *state, const wf_assignment_t *given)
{
    reading_t *reading = state;
    const char *name = name_in(given->key, reading->prefix);
    if (!name || strcmp(name, "CONFIG_DIR") == 0)
        return true;
    ucs_status_t status = apply(reading->settings, name, given);
    reading->saw_unknown_name |= status == UCS_ERR_NO_ELEM;
    return status != UCS_ERR_INVALID_PARAM;
}

/* A process reads its settings several times, and should hear of each mistake once. */
static bool is_first_mention(const char *key)
{
    static _Atomic uint64_t mentioned[64];
    uint64_t hash = 1;
    for (; *key; key++)
        hash = hash * 131 + (unsigned char)*key;

    for (size_t i = 0; i < WF_COUNT(mentioned); i++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&mentioned[i], &found, hash))
            return true;
        if (found == hash)
            return false;
    }
    return true;
}

static bool visit_to_warn(void *state, const wf_assignment_t *given)
{
    const char *name = name_in(given->key, ((const reading_t *)state)->prefix);
    if (!name || strcmp(name, "CONFIG_DIR") == 0 || wf_setting_find(name) ||
        wf_setting_is_ignored(name) || !is_first_mention(given->key))
        return true;

    char nearest[WF_SETTING_NAME_SIZE];
    wf_setting_nearest(name[0] ? name : given->key, nearest);
    wf_warn("%s%s is not a setting, and is ignored. The nearest name is UCX_%s. "
            "(UCX_WARN_UNUSED_ENV_VARS=n hides this warning.)",
            given->place, given->key, nearest);
    return true;
}

static ucs_status_t put_in_force(wf_settings_t *settings)
{
    settings->proto_info = wf_settings_shows_protocols(settings, NULL);
    if (!wf_log_set_file(settings->log_file)) {
        wf_error("UCX_LOG_FILE=%s: cannot write to it: %s", settings->log_file, strerror(errno));
        return UCS_ERR_INVALID_PARAM;
    }
    wf_log_set_level(settings->log_level);
    return UCS_OK;
}

void wf_settings_init(wf_settings_t *settings)
{
    memset(settings, 0, sizeof *settings);
    for (const wf_setting_t *setting = wf_setting_table; setting->name; setting++) {
        wf_span_t initial = wf_span(setting->initial);
        wf_setting_parse(settings, setting, &initial);
    }
}

ucs_status_t wf_settings_read(wf_settings_t *settings, const char *prefix, const char *file)
{
    wf_settings_init(settings);
    reading_t reading = {settings, prefix && prefix[0] ? prefix : NULL, false};
    if (!wf_settings_visit(reading.prefix, file,
                           (wf_assignment_visitor_t){visit_to_apply, &reading}))
        return UCS_ERR_INVALID_PARAM;
    ucs_status_t status = put_in_force(settings);

    /* Whether and where to warn is known only now. */
    if (reading.saw_unknown_name && settings->warn_unknown_names)
        wf_settings_visit(reading.prefix, file, (wf_assignment_visitor_t){visit_to_warn, &reading});
    return status;
}

ucs_status_t wf_settings_modify(wf_settings_t *settings, const char *name, const char *value)
{
    char bare[WF_SETTING_NAME_SIZE], key[WF_SETTING_NAME_SIZE + 4];
    wf_setting_key(bare, wf_span(name));
    snprintf(key, sizeof key, "UCX_%s", bare);

    wf_settings_t changed = *settings;
    ucs_status_t status = apply(&changed, bare, &(wf_assignment_t){key, wf_span(value), ""});
    if (status == UCS_ERR_NO_ELEM) {
        char nearest[WF_SETTING_NAME_SIZE];
        wf_setting_nearest(bare, nearest);
        wf_warn("'%s' is not a setting. The nearest name is %s.", name, nearest);
        return UCS_ERR_INVALID_PARAM;
    }
    if (status == UCS_OK)
        status = put_in_force(&changed);
    if (status == UCS_OK)
        *settings = changed;
    return status;
}

/* Programs log before they read any settings, and some never read them. A bad value is left for
 * wf_settings_read() to report. */
__attribute__((constructor)) static void start_logging(void)
{
    const char *level = getenv("UCX_LOG_LEVEL"), *file = getenv("UCX_LOG_FILE");
    if (level) {
        wf_settings_t settings;
        wf_span_t value = wf_span(level);
        if (wf_setting_parse(&settings, wf_setting_find("LOG_LEVEL"), &value))
            wf_log_set_level(settings.log_level);
    }
    if (file) {
        char pattern[WF_SETTING_TEXT_SIZE];
        wf_span_t value = wf_span(file);
        snprintf(pattern, sizeof pattern, "%.*s", WF_SPAN_ARGS(value));
        wf_log_set_file(pattern);
    }
}
