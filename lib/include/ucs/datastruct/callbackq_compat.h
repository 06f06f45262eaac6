/* Flags of uct_worker_progress_register_safe(). */
#ifndef UCS_CALLBACKQ_COMPAT_H
#define UCS_CALLBACKQ_COMPAT_H

#include <ucs/sys/compiler_def.h>

enum ucs_callbackq_flags {
    UCS_CALLBACKQ_FLAG_FAST = UCS_BIT(0),   /* has no effect */
    UCS_CALLBACKQ_FLAG_ONESHOT = UCS_BIT(1) /* it runs once */
};

#endif
