bin_PROGRAMS += tools/io_demo/io_demo
tools_io_demo_io_demo_SOURCES = \
	lib/base/text.c \
	tools/io_demo/buffer.c tools/io_demo/buffer.h \
	tools/io_demo/client.c \
	tools/io_demo/connection.c tools/io_demo/connection.h \
	tools/io_demo/main.c \
	tools/io_demo/options.c tools/io_demo/options.h \
	tools/io_demo/process.c tools/io_demo/process.h \
	tools/io_demo/roles.h \
	tools/io_demo/server.c
tools_io_demo_io_demo_CFLAGS = $(AM_CFLAGS)
tools_io_demo_io_demo_LDADD = libwf_cli.la $(PUBLIC_LIBS)
tools_io_demo_io_demo_LDFLAGS = $(TOOL_LINK_FLAGS)

dist_bin_SCRIPTS += tools/io_demo/run_io_demo
