# The transport interface, and the self, shm and TCP transports.
ucp_sources += \
	lib/transport/acceptor.c \
	lib/transport/acceptor.h \
	lib/transport/device.c \
	lib/transport/herald.c \
	lib/transport/herald.h \
	lib/transport/ring.c \
	lib/transport/ring.h \
	lib/transport/self/self.c \
	lib/transport/shm/shm.c \
	lib/transport/shm/shm.h \
	lib/transport/shm/shm_connect.c \
	lib/transport/shm/shm_distance.c \
	lib/transport/shm/shm_fill.c \
	lib/transport/shm/shm_link.c \
	lib/transport/shm/shm_poll.c \
	lib/transport/tcp/tcp.c \
	lib/transport/tcp/tcp.h \
	lib/transport/tcp/tcp_connect.c \
	lib/transport/tcp/tcp_device.c \
	lib/transport/tcp/tcp_liveness.c \
	lib/transport/tcp/tcp_reach.c \
	lib/transport/tcp/tcp_receive.c \
	lib/transport/tcp/tcp_send.c \
	lib/transport/tcp/tcp_survey.c \
	lib/transport/tcp/tcp_survey.h \
	lib/transport/transport.h
