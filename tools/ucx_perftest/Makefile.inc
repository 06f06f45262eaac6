bin_PROGRAMS += tools/ucx_perftest/ucx_perftest
tools_ucx_perftest_ucx_perftest_SOURCES = \
	tools/ucx_perftest/batch.c tools/ucx_perftest/batch.h \
	tools/ucx_perftest/buffer.c tools/ucx_perftest/buffer.h \
	tools/ucx_perftest/control.c tools/ucx_perftest/control.h \
	tools/ucx_perftest/engine.c tools/ucx_perftest/engine.h \
	tools/ucx_perftest/gpu.c tools/ucx_perftest/gpu.h \
	tools/ucx_perftest/histogram.c tools/ucx_perftest/histogram.h \
	tools/ucx_perftest/lane.c tools/ucx_perftest/lane.h \
	tools/ucx_perftest/main.c \
	tools/ucx_perftest/meter.c tools/ucx_perftest/meter.h \
	tools/ucx_perftest/options.c tools/ucx_perftest/options.h \
	tools/ucx_perftest/params.c tools/ucx_perftest/params.h \
	tools/ucx_perftest/ranks.h \
	tools/ucx_perftest/report.c tools/ucx_perftest/report.h \
	tools/ucx_perftest/run.c tools/ucx_perftest/run.h \
	tools/ucx_perftest/tests.c tools/ucx_perftest/tests.h \
	tools/ucx_perftest/uct.h tools/ucx_perftest/uct_lane.c tools/ucx_perftest/uct_operations.c
tools_ucx_perftest_ucx_perftest_LDADD = libwf_cli.la $(PUBLIC_LIBS) $(MPI_LIBS)
tools_ucx_perftest_ucx_perftest_LDFLAGS = $(TOOL_LINK_FLAGS)

if HAVE_MPI
tools_ucx_perftest_ucx_perftest_SOURCES += tools/ucx_perftest/ranks_mpi.c
AM_CPPFLAGS += $(MPI_CFLAGS)
else
tools_ucx_perftest_ucx_perftest_SOURCES += tools/ucx_perftest/ranks_absent.c
endif
