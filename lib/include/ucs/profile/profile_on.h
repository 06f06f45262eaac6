/* The UCS_PROFILE_* macros, recording. While UCX_PROFILE_MODE is empty, each costs a test or two.
 */
#ifndef UCS_PROFILE_ON_H_
#define UCS_PROFILE_ON_H_

#include <ucs/profile/profile_defs.h>

/* UCS_PROFILE_SAMPLE("name"): notes that this line was reached. */
#define UCS_PROFILE_SAMPLE UCS_PROFILE_SAMPLE_ALWAYS

/* UCS_PROFILE_CODE("name", { ... }): times a block, which must run to its end. */
#define UCS_PROFILE_CODE UCS_PROFILE_CODE_ALWAYS

/* UCS_PROFILE_FUNC(int, add, (a, b), int a, int b) { ... }: defines a function that is timed. */
#define UCS_PROFILE_FUNC UCS_PROFILE_FUNC_ALWAYS
#define UCS_PROFILE_FUNC_VOID UCS_PROFILE_FUNC_VOID_ALWAYS

/* sum = UCS_PROFILE_CALL(add, 1, 2): times one call. The NAMED ones take a name first. */
#define UCS_PROFILE_CALL UCS_PROFILE_CALL_ALWAYS
#define UCS_PROFILE_CALL_VOID UCS_PROFILE_CALL_VOID_ALWAYS
#define UCS_PROFILE_NAMED_CALL UCS_PROFILE_NAMED_CALL_ALWAYS
#define UCS_PROFILE_NAMED_CALL_VOID UCS_PROFILE_NAMED_CALL_VOID_ALWAYS

/* The life of a request, which is any pointer. */
#define UCS_PROFILE_REQUEST_NEW(request, name, param32)                                        \
    UCS_PROFILE_CTX_RECORD_ALWAYS(ucs_profile_default_ctx, UCS_PROFILE_TYPE_REQUEST_NEW, name, \
                                  param32, (uintptr_t)(request))
#define UCS_PROFILE_REQUEST_EVENT UCS_PROFILE_REQUEST_EVENT_ALWAYS
#define UCS_PROFILE_REQUEST_EVENT_CHECK_STATUS(request, name, param32, status) \
    if (!UCS_STATUS_IS_ERR(status))                                            \
    UCS_PROFILE_REQUEST_EVENT(request, name, param32)
#define UCS_PROFILE_REQUEST_FREE(request)                                                        \
    UCS_PROFILE_CTX_RECORD_ALWAYS(ucs_profile_default_ctx, UCS_PROFILE_TYPE_REQUEST_FREE, "", 0, \
                                  (uintptr_t)(request))

#endif
