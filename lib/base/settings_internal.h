/* What the files that implement the settings share. */
#ifndef WF_BASE_SETTINGS_INTERNAL_H
#define WF_BASE_SETTINGS_INTERNAL_H

#include "base/settings.h"

#define WF_SETTING_NAME_SIZE 96
#define WF_LIST_SEPARATORS ", \t"

typedef struct {
    /* Stores a value in `field`, a member of `settings`. If that fails, it may narrow `value` to
     * the part that is wrong, and may leave the settings half changed. */
    bool (*parse)(wf_settings_t *settings, void *field, wf_span_t *value);
    /* Appends the value to `text`. NULL if the field is the text, which is then stored for it. */
    void (*format)(const wf_settings_t *settings, const void *field, char *text, size_t size);
    const char *syntax;
    /* Appends the words that `syntax` leads up to, if it has any. */
    void (*list_words)(char *text, size_t size);
} wf_setting_type_t;

typedef struct {
    const char *name; /* without UCX_ */
    const wf_setting_type_t *type;
    size_t offset; /* in wf_settings_t */
    const char *initial;
    const char *help;
} wf_setting_t;

/* settings.c: the defaults; and a value that is shorter than WF_SETTING_TEXT_SIZE, with no log. */
void wf_settings_init(wf_settings_t *settings);
bool wf_setting_parse(wf_settings_t *settings, const wf_setting_t *setting, wf_span_t *value);

/* settings_table.c */
extern const wf_setting_t wf_setting_table[]; /* ends with a NULL name */
const wf_setting_t *wf_setting_find(const char *name);

/* settings_types.c, settings_transports.c, settings_devices.c */
extern const wf_setting_type_t wf_type_bool, wf_type_wish, wf_type_atomic_mode, wf_type_size,
    wf_type_limit, wf_type_log_level, wf_type_log_file, wf_type_folder, wf_type_proto_info,
    wf_type_rndv_thresh, wf_type_rndv_scheme, wf_type_families, wf_type_carriers, wf_type_ports,
    wf_type_transports, wf_type_devices;

/* Weft's name for what a name in UCX_TLS selects: "" for nothing, and NULL for several. */
const char *wf_transport_serving(wf_span_t name);

/* settings_profile.c */
extern const wf_setting_type_t wf_type_profile_mode, wf_type_profile_file, wf_type_calibration_file;

/* settings_numbers.c */
extern const wf_setting_type_t wf_type_count, wf_type_rails, wf_type_byte, wf_type_service_level,
    wf_type_pkey, wf_type_duration, wf_type_auto_duration;

/* settings_stats.c */
extern const wf_setting_type_t wf_type_stats_dest, wf_type_stats_trigger, wf_type_stats_filter,
    wf_type_stats_format;

/* Appends the valid values. A buffer of WF_SETTING_SYNTAX_SIZE holds them. */
#define WF_SETTING_SYNTAX_SIZE 768
void wf_setting_syntax(const wf_setting_t *setting, char *text, size_t size);

/* A list of names to allow or, after "^", to exclude. */
typedef struct {
    wf_span_t rest;
    bool excludes;
} wf_name_list_t;

/* "all" is the list that excludes nothing. */
wf_name_list_t wf_name_list(wf_span_t text);
bool wf_name_list_next(wf_name_list_t *list, wf_span_t *name);

/* settings_ignored.c: UCX's other settings. Each family is every prefix with every suffix. */
typedef struct {
    const char *prefixes; /* separated by spaces; NULL for names that stand alone */
    const char *suffixes;
} wf_name_family_t;

extern const wf_name_family_t wf_ignored_families[]; /* ends with NULL suffixes */
bool wf_setting_is_ignored(const char *name);

/* The name, of Weft's and UCX's, that is fewest edits away. */
void wf_setting_nearest(const char *name, char nearest[WF_SETTING_NAME_SIZE]);

/* settings_sources.c, settings_file.c */
typedef struct {
    const char *key; /* in upper case, as in "MPI_UCX_TLS" */
    wf_span_t value;
    const char *place; /* "FILE:LINE: ", or "" */
} wf_assignment_t;

typedef struct {
    /* False stops the reading, after logging why. */
    bool (*visit)(void *state, const wf_assignment_t *assignment);
    void *state;
} wf_assignment_visitor_t;

/* Visits the assignments of the files and the environment, from weakest to strongest. */
bool wf_settings_visit(const char *prefix, const char *file, wf_assignment_visitor_t visitor);
bool wf_settings_visit_file(const char *path, wf_assignment_visitor_t visitor);

/* Copies a name in upper case, cut short if no setting's name could be that long. */
void wf_setting_key(char key[WF_SETTING_NAME_SIZE], wf_span_t name);

/* settings_host.c: the value of a section's condition on this host. False if `key` is not one. */
bool wf_host_property(const char *key, char *value, size_t size);

#endif
