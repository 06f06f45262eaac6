/* In place of profile_on.h: the same macros, which leave only the code that they would time. */
#ifndef UCS_PROFILE_OFF_H_
#define UCS_PROFILE_OFF_H_

#include <ucs/profile/profile_defs.h>

/* clang-format off */
#define UCS_PROFILE_SAMPLE(name) {}
#define UCS_PROFILE_REQUEST_NEW(request, name, param32) {}
#define UCS_PROFILE_REQUEST_EVENT(request, name, param32) {}
#define UCS_PROFILE_REQUEST_EVENT_CHECK_STATUS(request, name, param32, status) {}
#define UCS_PROFILE_REQUEST_FREE(request) {}
/* clang-format on */

#define UCS_PROFILE_CODE(name, ...) __VA_ARGS__
#define UCS_PROFILE_FUNC(type, name, arguments, ...) type name(__VA_ARGS__)
#define UCS_PROFILE_FUNC_VOID(name, arguments, ...) void name(__VA_ARGS__)
#define UCS_PROFILE_CALL(function, ...) function(__VA_ARGS__)
#define UCS_PROFILE_CALL_VOID UCS_PROFILE_CALL
#define UCS_PROFILE_NAMED_CALL(name, function, ...) function(__VA_ARGS__)
#define UCS_PROFILE_NAMED_CALL_VOID UCS_PROFILE_NAMED_CALL

#endif
