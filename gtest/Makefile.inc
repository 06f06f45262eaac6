# The tests, which "make check" runs in parallel. A googletest suite is declared like this, with
# GTEST_LIBS in place of GTEST_MAIN_LIBS if it has a main() of its own:
#
#     check_PROGRAMS += gtest/base/test_base
#     TESTS += gtest/base/test_base
#     gtest_base_test_base_SOURCES = gtest/base/test_log.cc
#     gtest_base_test_base_LDADD = $(INTERNAL_LIBS) $(GTEST_MAIN_LIBS)
#     gtest_base_test_base_LDFLAGS = $(TEST_LINK_FLAGS)
#
# A script goes in TESTS, and reports its cases through gtest/cases.sh.

AM_CPPFLAGS += -I$(top_srcdir) \
	-DWF_SOURCE_DIR='"$(abs_top_srcdir)"' -DWF_BUILD_DIR='"$(abs_top_builddir)"'

# No test's traffic leaves the machine, and none meets the user's calibration. UCX_PREFIX, an
# installed UCX to compare with, gets a name that does not pass for a setting.
AM_TESTS_ENVIRONMENT = export UCX_NET_DEVICES=lo IBMOCK_OPTIONS=--memlock=unlimited \
	XDG_STATE_HOME='$(abs_top_builddir)/state' \
	WEFT_SOURCE_DIR='$(abs_top_srcdir)' WEFT_BUILD_DIR='$(abs_top_builddir)' \
	WEFT_UCX_PREFIX="$${UCX_PREFIX:-$(abs_top_srcdir)/.cache/ucx}"; unset UCX_PREFIX;

# A test that hangs fails.
LOG_COMPILER = timeout --verbose --kill-after=10 600

if HAVE_GTEST
include gtest/support/Makefile.inc
include gtest/abi/Makefile.inc
include gtest/base/Makefile.inc
include gtest/topo/Makefile.inc
include gtest/memory/Makefile.inc
include gtest/transport/Makefile.inc
include gtest/transport/ib/Makefile.inc
include gtest/core/Makefile.inc
include gtest/proto/Makefile.inc
include gtest/api/Makefile.inc
include gtest/monitor/Makefile.inc
include gtest/uct/Makefile.inc
include gtest/faults/Makefile.inc
include gtest/system/Makefile.inc
include gtest/ibmock/Makefile.inc
include gtest/selection/Makefile.inc
include gtest/benchmark/Makefile.inc
include gtest/simtopo/Makefile.inc
include gtest/cuda/Makefile.inc
include gtest/conformance/Makefile.inc
include gtest/tools/Makefile.inc
include gtest/mpi/Makefile.inc
include gtest/simulation/Makefile.inc
include fuzz/Makefile.inc
endif
