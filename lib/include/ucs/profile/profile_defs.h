/* The profiler: its calls, the macros that always record, and the layout of its files. */
#ifndef UCS_PROFILE_DEFS_H_
#define UCS_PROFILE_DEFS_H_

#include <limits.h>
#include <ucs/config/global_opts.h>
#include <ucs/sys/compiler_def.h>
#include <ucs/time/time_def.h>
#include <unistd.h>

BEGIN_C_DECLS

#define UCS_PROFILE_STACK_MAX 64 /* scopes within scopes that are timed */
#define UCS_PROFILE_FILE_VERSION 3u
#define UCS_PROFILE_FILE_MIN_VERSION 3u
#define UCS_PROFILE_LOC_ID_UNKNOWN (-1)
#define UCS_PROFILE_LOC_ID_DISABLED 0

/* The numbers of the bits in a mode. */
enum {
    UCS_PROFILE_MODE_ACCUM,
    UCS_PROFILE_MODE_LOG,
    UCS_PROFILE_MODE_LAST
};

typedef enum {
    UCS_PROFILE_TYPE_SAMPLE,
    UCS_PROFILE_TYPE_SCOPE_BEGIN,
    UCS_PROFILE_TYPE_SCOPE_END, /* its location has the scope's name */
    UCS_PROFILE_TYPE_REQUEST_NEW,
    UCS_PROFILE_TYPE_REQUEST_EVENT,
    UCS_PROFILE_TYPE_REQUEST_FREE,
    UCS_PROFILE_TYPE_LAST
} ucs_profile_type_t;

/* ---- the file ---- */

typedef struct {
    uint64_t offset, size;
} UCS_S_PACKED ucs_profile_block_header_t;

typedef struct ucs_profile_header {
    uint32_t version;
    uint32_t feature_flags;
    char ucs_path[1024];
    char cmdline[1024];
    char hostname[64];
    uint32_t pid;
    uint32_t mode;
    ucs_profile_block_header_t env_vars; /* text */
    ucs_profile_block_header_t locations;
    /* For each thread: its header, a total for every location, and then its records. */
    ucs_profile_block_header_t threads;
    uint64_t one_second; /* in the unit of all times in the file */
} UCS_S_PACKED ucs_profile_header_t;

typedef struct ucs_profile_location {
    char file[64];
    char function[64];
    char name[32];
    int line;
    uint8_t type; /* ucs_profile_type_t */
} UCS_S_PACKED ucs_profile_location_t;

typedef struct ucs_profile_thread_header {
    uint32_t tid;
    uint64_t start_time, end_time;
    uint64_t num_records;
} UCS_S_PACKED ucs_profile_thread_header_t;

typedef struct ucs_profile_thread_location {
    uint64_t total_time;
    size_t count;
} UCS_S_PACKED ucs_profile_thread_location_t;

typedef struct ucs_profile_record {
    uint64_t timestamp;
    uint64_t param64;
    uint32_t param32;
    uint32_t location; /* from 0 */
} UCS_S_PACKED ucs_profile_record_t;

/* ---- recording ---- */

typedef struct ucs_profile_context ucs_profile_context_t;
typedef short ucs_profile_loc_id_t;

extern const char *ucs_profile_mode_names[];

/* The one that follows the UCX_PROFILE_* settings, and is saved when the process exits. */
extern ucs_profile_context_t *ucs_profile_default_ctx;

/* A further profile, with a file of its own. `max_file_size` bounds each thread's log. */
ucs_status_t ucs_profile_init(unsigned profile_mode, const char *file_name, size_t max_file_size,
                              ucs_profile_context_t **ctx_p);

/* Saves it and frees it. */
void ucs_profile_cleanup(ucs_profile_context_t *ctx);

/* Saves it and starts afresh. */
void ucs_profile_dump(ucs_profile_context_t *ctx);

/* For the macros. `*loc_id_p` belongs to one place in the source, and starts as unknown. */
void ucs_profile_record(ucs_profile_context_t *ctx, ucs_profile_type_t type, const char *name,
                        uint32_t param32, uint64_t param64, const char *file, int line,
                        const char *function, volatile ucs_profile_loc_id_t *loc_id_p);

unsigned ucs_profile_calc_num_threads(size_t total_num_records, const ucs_profile_header_t *header);

/* ---- macros for any context; profile_on.h describes their like ---- */

#define UCS_PROFILE_CTX_RECORD_ALWAYS(ctx, type, name, param32, param64)                        \
    {                                                                                           \
        static ucs_profile_loc_id_t ucs_site_ = UCS_PROFILE_LOC_ID_UNKNOWN;                     \
        if (__atomic_load_n(&ucs_site_, __ATOMIC_RELAXED) != UCS_PROFILE_LOC_ID_DISABLED)       \
            ucs_profile_record(ctx, type, name, param32, param64, __FILE__, __LINE__, __func__, \
                               &ucs_site_);                                                     \
    }

#define UCS_PROFILE_CTX_CODE_ALWAYS(ctx, name, ...)                                \
    {                                                                              \
        UCS_PROFILE_CTX_RECORD_ALWAYS(ctx, UCS_PROFILE_TYPE_SCOPE_BEGIN, "", 0, 0) \
        __VA_ARGS__;                                                               \
        UCS_PROFILE_CTX_RECORD_ALWAYS(ctx, UCS_PROFILE_TYPE_SCOPE_END, name, 0, 0) \
    }

#define UCS_PROFILE_CTX_NAMED_CALL_ALWAYS(ctx, name, function, ...)                 \
    __extension__({                                                                 \
        __typeof__(function(__VA_ARGS__)) ucs_result_;                              \
        UCS_PROFILE_CTX_CODE_ALWAYS(ctx, name, ucs_result_ = function(__VA_ARGS__)) \
        ucs_result_;                                                                \
    })

#define UCS_PROFILE_CTX_FUNC_ALWAYS(ctx, type, name, arguments, ...)                  \
    static UCS_F_ALWAYS_INLINE type name##_inner(__VA_ARGS__);                        \
    type name(__VA_ARGS__)                                                            \
    {                                                                                 \
        type ucs_result_;                                                             \
        UCS_PROFILE_CTX_CODE_ALWAYS(ctx, #name, ucs_result_ = name##_inner arguments) \
        return ucs_result_;                                                           \
    }                                                                                 \
    static UCS_F_ALWAYS_INLINE type name##_inner(__VA_ARGS__)

#define UCS_PROFILE_CTX_FUNC_VOID_ALWAYS(ctx, name, arguments, ...)     \
    static UCS_F_ALWAYS_INLINE void name##_inner(__VA_ARGS__);          \
    void name(__VA_ARGS__)                                              \
    {                                                                   \
        UCS_PROFILE_CTX_CODE_ALWAYS(ctx, #name, name##_inner arguments) \
    }                                                                   \
    static UCS_F_ALWAYS_INLINE void name##_inner(__VA_ARGS__)

/* ---- the same for the default context ---- */

#define UCS_PROFILE_SAMPLE_ALWAYS(name) \
    UCS_PROFILE_CTX_RECORD_ALWAYS(ucs_profile_default_ctx, UCS_PROFILE_TYPE_SAMPLE, name, 0, 0)
#define UCS_PROFILE_CODE_ALWAYS(...) \
    UCS_PROFILE_CTX_CODE_ALWAYS(ucs_profile_default_ctx, __VA_ARGS__)
#define UCS_PROFILE_FUNC_ALWAYS(...) \
    UCS_PROFILE_CTX_FUNC_ALWAYS(ucs_profile_default_ctx, __VA_ARGS__)
#define UCS_PROFILE_FUNC_VOID_ALWAYS(...) \
    UCS_PROFILE_CTX_FUNC_VOID_ALWAYS(ucs_profile_default_ctx, __VA_ARGS__)
#define UCS_PROFILE_NAMED_CALL_ALWAYS(...) \
    UCS_PROFILE_CTX_NAMED_CALL_ALWAYS(ucs_profile_default_ctx, __VA_ARGS__)
#define UCS_PROFILE_CALL_ALWAYS(function, ...) \
    UCS_PROFILE_NAMED_CALL_ALWAYS(#function, function, __VA_ARGS__)
#define UCS_PROFILE_NAMED_CALL_VOID_ALWAYS(name, function, ...) \
    UCS_PROFILE_CODE_ALWAYS(name, function(__VA_ARGS__))
#define UCS_PROFILE_CALL_VOID_ALWAYS(function, ...) \
    UCS_PROFILE_NAMED_CALL_VOID_ALWAYS(#function, function, __VA_ARGS__)
#define UCS_PROFILE_REQUEST_EVENT_ALWAYS(request, name, param32)                                 \
    UCS_PROFILE_CTX_RECORD_ALWAYS(ucs_profile_default_ctx, UCS_PROFILE_TYPE_REQUEST_EVENT, name, \
                                  param32, (uintptr_t)(request))

END_C_DECLS

#endif
