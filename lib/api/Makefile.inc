# The exported functions.
ucp_sources += \
	lib/api/access.h \
	lib/api/ucp_am.c \
	lib/api/ucp_atomic.c \
	lib/api/ucp_listener.c \
	lib/api/ucp_memory.c \
	lib/api/ucp_rma.c \
	lib/api/ucp_stream.c \
	lib/api/ucp_wakeup.c \
	lib/api/call.c \
	lib/api/call.h \
	lib/api/ucp_context.c \
	lib/api/ucp_datatype.c \
	lib/api/ucp_device.c \
	lib/api/ucp_ep.c \
	lib/api/ucp_request.c \
	lib/api/ucp_tag.c \
	lib/api/ucp_worker.c \
	lib/api/ucp_config.c \
	lib/api/ucp_config.h

ucs_sources += \
	lib/api/ucs_async.c \
	lib/api/ucs_callbackq.c \
	lib/api/ucs_internal.h \
	lib/api/ucs_log.c \
	lib/api/ucs_sock.c \
	lib/api/ucs_string.c \
	lib/api/ucs_string_buffer.h \
	lib/api/ucs_string_set.c \
	lib/api/ucs_sys.c \
	lib/api/ucs_time.c \
	lib/api/ucs_unavailable.c \
	lib/api/unavailable.h

ucm_sources += lib/api/ucm_events.c

uct_sources += \
	lib/api/uct_access.h \
	lib/api/uct_am.c \
	lib/api/uct_atomic.c \
	lib/api/uct_attributes.c \
	lib/api/uct_component.c \
	lib/api/uct_domain.c \
	lib/api/uct_ep.c \
	lib/api/uct_iface.c \
	lib/api/uct_memory.c \
	lib/api/uct_objects.h \
	lib/api/uct_operation.c \
	lib/api/uct_pending.c \
	lib/api/uct_rma.c \
	lib/api/uct_unavailable.c \
	lib/api/uct_worker.c
