bin_PROGRAMS += tools/ucx_info/ucx_info
tools_ucx_info_ucx_info_SOURCES = \
	tools/ucx_info/build.c \
	tools/ucx_info/info.h \
	tools/ucx_info/main.c \
	tools/ucx_info/objects.c \
	tools/ucx_info/settings.c \
	tools/ucx_info/uct.c
tools_ucx_info_ucx_info_LDADD = libwf_cli.la $(PUBLIC_LIBS) -ldl
tools_ucx_info_ucx_info_LDFLAGS = $(TOOL_LINK_FLAGS)
