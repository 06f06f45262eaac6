# Tests of lib/monitor. Those of the tools that show it are in gtest/tools.
check_PROGRAMS += gtest/monitor/test_counters
TESTS += gtest/monitor/test_counters
gtest_monitor_test_counters_SOURCES = gtest/api/operations.cc gtest/monitor/test_counters.cc
# The shared library does the work, and a copy of the reader watches it, as in weft top.
gtest_monitor_test_counters_LDADD = $(UCP_TEST_LIBS) libwf_ucp.la
gtest_monitor_test_counters_LDFLAGS = $(UCP_TEST_LINK_FLAGS)
