# The InfiniBand transports.

if HAVE_VERBS
ucp_sources += \
	lib/transport/ib/address.c \
	lib/transport/ib/datagram.c \
	lib/transport/ib/datagram.h \
	lib/transport/ib/events.c \
	lib/transport/ib/handshake.c \
	lib/transport/ib/iface.c \
	lib/transport/ib/iface.h \
	lib/transport/ib/link.c \
	lib/transport/ib/loopback.c \
	lib/transport/ib/memory.c \
	lib/transport/ib/parting.c \
	lib/transport/ib/pool.c \
	lib/transport/ib/pool.h \
	lib/transport/ib/port.c \
	lib/transport/ib/port.h \
	lib/transport/ib/progress.c \
	lib/transport/ib/queues.c \
	lib/transport/ib/rc.h \
	lib/transport/ib/rc_complete.c \
	lib/transport/ib/rc_iface.c \
	lib/transport/ib/rc_link.c \
	lib/transport/ib/rc_receive.c \
	lib/transport/ib/rc_send.c \
	lib/transport/ib/ud.h \
	lib/transport/ib/ud_iface.c \
	lib/transport/ib/ud_receive.c \
	lib/transport/ib/ud_send.c \
	lib/transport/ib/wakeup.c
else
ucp_sources += lib/transport/ib/absent.c
endif
