# The installed programs.

AM_CPPFLAGS += -DWF_BINDIR='"$(bindir)"'

noinst_LTLIBRARIES += libwf_cli.la
libwf_cli_la_SOURCES = tools/common/check.h tools/common/child.c tools/common/child.h \
	tools/common/cli.c tools/common/cli.h tools/common/domains.h tools/common/printable.h

bin_PROGRAMS += tools/weft/weft
tools_weft_weft_SOURCES = \
	tools/weft/calibrate.c \
	tools/weft/calibrate.h \
	tools/weft/calibrate_measure.c \
	tools/weft/commands.h \
	tools/weft/doctor.c \
	tools/weft/doctor.h \
	tools/weft/doctor_devices.c \
	tools/weft/doctor_gpus.c \
	tools/weft/doctor_host.c \
	tools/weft/doctor_program.c \
	tools/weft/doctor_settings.c \
	tools/weft/doctor_symbols.c \
	tools/weft/doctor_symbols.h \
	tools/weft/explain.c \
	tools/weft/explain.h \
	tools/weft/explain_gather.c \
	tools/weft/explain_json.c \
	tools/weft/explain_settings.c \
	tools/weft/explain_svg.c \
	tools/weft/explain_text.c \
	tools/weft/main.c \
	tools/weft/run.c \
	tools/weft/top.c \
	tools/weft/top.h \
	tools/weft/top_prometheus.c \
	tools/weft/top_screen.c \
	tools/weft/top_tables.c
# Linked statically: it must start where the loader's path leads to UCX.
tools_weft_weft_LDADD = libwf_watch.la libwf_cli.la $(INTERNAL_LIBS) $(JANSSON_LIBS) -lelf
AM_CPPFLAGS += $(JANSSON_CFLAGS)

include tools/io_demo/Makefile.inc
include tools/ucx_info/Makefile.inc
include tools/ucx_perftest/Makefile.inc
include tools/ucx_read_profile/Makefile.inc
include tools/ucx_vfs/Makefile.inc
include tools/watch/Makefile.inc
