/*
 * What the inline calls of uct.h read, and so what programs have compiled in. Each operation has
 * the parameters of the call of its name.
 */
#ifndef UCT_TL_H
#define UCT_TL_H

#include <ucs/datastruct/callbackq.h>
#include <uct/api/uct_def.h>

BEGIN_C_DECLS

typedef ucs_status_t (*uct_ep_put_short_func_t)(uct_ep_h, const void *, unsigned, uint64_t,
                                                uct_rkey_t);
typedef ssize_t (*uct_ep_put_bcopy_func_t)(uct_ep_h, uct_pack_callback_t, void *, uint64_t,
                                           uct_rkey_t);
typedef ucs_status_t (*uct_ep_put_zcopy_func_t)(uct_ep_h, const uct_iov_t *, size_t, uint64_t,
                                                uct_rkey_t, uct_completion_t *);
typedef ucs_status_t (*uct_ep_get_short_func_t)(uct_ep_h, void *, unsigned, uint64_t, uct_rkey_t);
typedef ucs_status_t (*uct_ep_get_bcopy_func_t)(uct_ep_h, uct_unpack_callback_t, void *, size_t,
                                                uint64_t, uct_rkey_t, uct_completion_t *);
typedef ucs_status_t (*uct_ep_get_zcopy_func_t)(uct_ep_h, const uct_iov_t *, size_t, uint64_t,
                                                uct_rkey_t, uct_completion_t *);
typedef ucs_status_t (*uct_ep_am_short_func_t)(uct_ep_h, uint8_t, uint64_t, const void *, unsigned);
typedef ucs_status_t (*uct_ep_am_short_iov_func_t)(uct_ep_h, uint8_t, const uct_iov_t *, size_t);
typedef ssize_t (*uct_ep_am_bcopy_func_t)(uct_ep_h, uint8_t, uct_pack_callback_t, void *, unsigned);
typedef ucs_status_t (*uct_ep_am_zcopy_func_t)(uct_ep_h, uint8_t, const void *, unsigned,
                                               const uct_iov_t *, size_t, unsigned,
                                               uct_completion_t *);
typedef ucs_status_t (*uct_ep_atomic_cswap64_func_t)(uct_ep_h, uint64_t, uint64_t, uint64_t,
                                                     uct_rkey_t, uint64_t *, uct_completion_t *);
typedef ucs_status_t (*uct_ep_atomic_cswap32_func_t)(uct_ep_h, uint32_t, uint32_t, uint64_t,
                                                     uct_rkey_t, uint32_t *, uct_completion_t *);
typedef ucs_status_t (*uct_ep_atomic32_post_func_t)(uct_ep_h, unsigned, uint32_t, uint64_t,
                                                    uct_rkey_t);
typedef ucs_status_t (*uct_ep_atomic64_post_func_t)(uct_ep_h, unsigned, uint64_t, uint64_t,
                                                    uct_rkey_t);
typedef ucs_status_t (*uct_ep_atomic32_fetch_func_t)(uct_ep_h, unsigned, uint32_t, uint32_t *,
                                                     uint64_t, uct_rkey_t, uct_completion_t *);
typedef ucs_status_t (*uct_ep_atomic64_fetch_func_t)(uct_ep_h, unsigned, uint64_t, uint64_t *,
                                                     uint64_t, uct_rkey_t, uct_completion_t *);
typedef ucs_status_t (*uct_ep_tag_eager_short_func_t)(uct_ep_h, uct_tag_t, const void *, size_t);
typedef ssize_t (*uct_ep_tag_eager_bcopy_func_t)(uct_ep_h, uct_tag_t, uint64_t, uct_pack_callback_t,
                                                 void *, unsigned);
typedef ucs_status_t (*uct_ep_tag_eager_zcopy_func_t)(uct_ep_h, uct_tag_t, uint64_t,
                                                      const uct_iov_t *, size_t, unsigned,
                                                      uct_completion_t *);
typedef ucs_status_ptr_t (*uct_ep_tag_rndv_zcopy_func_t)(uct_ep_h, uct_tag_t, const void *,
                                                         unsigned, const uct_iov_t *, size_t,
                                                         unsigned, uct_completion_t *);
typedef ucs_status_t (*uct_ep_tag_rndv_cancel_func_t)(uct_ep_h, void *);
typedef ucs_status_t (*uct_ep_tag_rndv_request_func_t)(uct_ep_h, uct_tag_t, const void *, unsigned,
                                                       unsigned);
typedef ucs_status_t (*uct_iface_tag_recv_zcopy_func_t)(uct_iface_h, uct_tag_t, uct_tag_t,
                                                        const uct_iov_t *, size_t,
                                                        uct_tag_context_t *);
typedef ucs_status_t (*uct_iface_tag_recv_cancel_func_t)(uct_iface_h, uct_tag_context_t *, int);
typedef ucs_status_t (*uct_ep_pending_add_func_t)(uct_ep_h, uct_pending_req_t *, unsigned);
typedef void (*uct_ep_pending_purge_func_t)(uct_ep_h, uct_pending_purge_callback_t, void *);
typedef ucs_status_t (*uct_ep_flush_func_t)(uct_ep_h, unsigned, uct_completion_t *);
typedef ucs_status_t (*uct_ep_fence_func_t)(uct_ep_h, unsigned);
typedef ucs_status_t (*uct_ep_check_func_t)(uct_ep_h, unsigned, uct_completion_t *);
typedef ucs_status_t (*uct_ep_create_func_t)(const uct_ep_params_t *, uct_ep_h *);
typedef ucs_status_t (*uct_ep_connect_func_t)(uct_ep_h, const uct_ep_connect_params_t *);
typedef ucs_status_t (*uct_ep_disconnect_func_t)(uct_ep_h, unsigned);
typedef ucs_status_t (*uct_cm_ep_conn_notify_func_t)(uct_ep_h);
typedef void (*uct_ep_destroy_func_t)(uct_ep_h);
typedef ucs_status_t (*uct_ep_get_address_func_t)(uct_ep_h, uct_ep_addr_t *);
typedef ucs_status_t (*uct_ep_connect_to_ep_func_t)(uct_ep_h, const uct_device_addr_t *,
                                                    const uct_ep_addr_t *);
typedef ucs_status_t (*uct_iface_accept_func_t)(uct_iface_h, uct_conn_request_h);
typedef ucs_status_t (*uct_iface_reject_func_t)(uct_iface_h, uct_conn_request_h);
typedef ucs_status_t (*uct_iface_flush_func_t)(uct_iface_h, unsigned, uct_completion_t *);
typedef ucs_status_t (*uct_iface_fence_func_t)(uct_iface_h, unsigned);
typedef void (*uct_iface_progress_enable_func_t)(uct_iface_h, unsigned);
typedef void (*uct_iface_progress_disable_func_t)(uct_iface_h, unsigned);
typedef unsigned (*uct_iface_progress_func_t)(uct_iface_h);
typedef ucs_status_t (*uct_iface_event_fd_get_func_t)(uct_iface_h, int *);
typedef ucs_status_t (*uct_iface_event_arm_func_t)(uct_iface_h, unsigned);
typedef void (*uct_iface_close_func_t)(uct_iface_h);
typedef ucs_status_t (*uct_iface_query_func_t)(uct_iface_h, uct_iface_attr_t *);
typedef ucs_status_t (*uct_iface_get_device_address_func_t)(uct_iface_h, uct_device_addr_t *);
typedef ucs_status_t (*uct_iface_get_address_func_t)(uct_iface_h, uct_iface_addr_t *);
typedef int (*uct_iface_is_reachable_func_t)(uct_iface_h, const uct_device_addr_t *,
                                             const uct_iface_addr_t *);

typedef struct uct_iface_ops {
    uct_ep_put_short_func_t ep_put_short;
    uct_ep_put_bcopy_func_t ep_put_bcopy;
    uct_ep_put_zcopy_func_t ep_put_zcopy;
    uct_ep_get_short_func_t ep_get_short;
    uct_ep_get_bcopy_func_t ep_get_bcopy;
    uct_ep_get_zcopy_func_t ep_get_zcopy;
    uct_ep_am_short_func_t ep_am_short;
    uct_ep_am_short_iov_func_t ep_am_short_iov;
    uct_ep_am_bcopy_func_t ep_am_bcopy;
    uct_ep_am_zcopy_func_t ep_am_zcopy;
    uct_ep_atomic_cswap64_func_t ep_atomic_cswap64;
    uct_ep_atomic_cswap32_func_t ep_atomic_cswap32;
    uct_ep_atomic32_post_func_t ep_atomic32_post;
    uct_ep_atomic64_post_func_t ep_atomic64_post;
    uct_ep_atomic32_fetch_func_t ep_atomic32_fetch;
    uct_ep_atomic64_fetch_func_t ep_atomic64_fetch;
    uct_ep_tag_eager_short_func_t ep_tag_eager_short;
    uct_ep_tag_eager_bcopy_func_t ep_tag_eager_bcopy;
    uct_ep_tag_eager_zcopy_func_t ep_tag_eager_zcopy;
    uct_ep_tag_rndv_zcopy_func_t ep_tag_rndv_zcopy;
    uct_ep_tag_rndv_cancel_func_t ep_tag_rndv_cancel;
    uct_ep_tag_rndv_request_func_t ep_tag_rndv_request;
    uct_iface_tag_recv_zcopy_func_t iface_tag_recv_zcopy;
    uct_iface_tag_recv_cancel_func_t iface_tag_recv_cancel;
    uct_ep_pending_add_func_t ep_pending_add;
    uct_ep_pending_purge_func_t ep_pending_purge;
    uct_ep_flush_func_t ep_flush;
    uct_ep_fence_func_t ep_fence;
    uct_ep_check_func_t ep_check;
    uct_ep_create_func_t ep_create;
    uct_ep_connect_func_t ep_connect;
    uct_ep_disconnect_func_t ep_disconnect;
    uct_cm_ep_conn_notify_func_t cm_ep_conn_notify;
    uct_ep_destroy_func_t ep_destroy;
    uct_ep_get_address_func_t ep_get_address;
    uct_ep_connect_to_ep_func_t ep_connect_to_ep;
    uct_iface_accept_func_t iface_accept;
    uct_iface_reject_func_t iface_reject;
    uct_iface_flush_func_t iface_flush;
    uct_iface_fence_func_t iface_fence;
    uct_iface_progress_enable_func_t iface_progress_enable;
    uct_iface_progress_disable_func_t iface_progress_disable;
    uct_iface_progress_func_t iface_progress;
    uct_iface_event_fd_get_func_t iface_event_fd_get;
    uct_iface_event_arm_func_t iface_event_arm;
    uct_iface_close_func_t iface_close;
    uct_iface_query_func_t iface_query;
    uct_iface_get_device_address_func_t iface_get_device_address;
    uct_iface_get_address_func_t iface_get_address;
    uct_iface_is_reachable_func_t iface_is_reachable;
} uct_iface_ops_t;

/* The library's own objects start with these. */

typedef struct uct_worker {
    ucs_callbackq_t progress_q;
} uct_worker_t;

typedef struct uct_iface {
    uct_iface_ops_t ops;
} uct_iface_t;

typedef struct uct_ep {
    uct_iface_h iface;
} uct_ep_t;

typedef struct uct_listener {
    uct_cm_h cm;
} uct_listener_t;

typedef struct uct_recv_desc uct_recv_desc_t;
typedef void (*uct_desc_release_callback_t)(uct_recv_desc_t *self, void *desc);

struct uct_recv_desc {
    uct_desc_release_callback_t cb;
};

/* A pointer to one stands just before data that a handler may keep. */
#define uct_recv_desc(desc) (((uct_recv_desc_t **)(desc))[-1])

END_C_DECLS

#endif
