# The fuzz targets link the reader too.
noinst_LTLIBRARIES += libwf_read_profile.la
libwf_read_profile_la_SOURCES = \
	tools/ucx_read_profile/events.c \
	tools/ucx_read_profile/profile.h \
	tools/ucx_read_profile/read.c \
	tools/ucx_read_profile/text.c \
	tools/ucx_read_profile/trace.c
libwf_read_profile_la_LIBADD = $(JANSSON_LIBS) -lm

bin_PROGRAMS += tools/ucx_read_profile/ucx_read_profile
tools_ucx_read_profile_ucx_read_profile_SOURCES = tools/ucx_read_profile/main.c
tools_ucx_read_profile_ucx_read_profile_LDADD = libwf_read_profile.la libwf_cli.la libwf_ucs.la
