# Tests of the tools. The scripts run the programs that are installed under WEFT_PREFIX.

TESTS += gtest/tools/test_weft.sh gtest/tools/test_weft_explain.sh gtest/tools/test_weft_hosts.sh

check_PROGRAMS += gtest/tools/test_histogram
TESTS += gtest/tools/test_histogram
gtest_tools_test_histogram_SOURCES = gtest/tools/test_histogram.cc tools/ucx_perftest/histogram.c
gtest_tools_test_histogram_LDADD = $(GTEST_MAIN_LIBS)
gtest_tools_test_histogram_LDFLAGS = $(TEST_LINK_FLAGS)
TESTS += gtest/tools/test_ucx_info.sh gtest/tools/test_ucx_perftest.sh
TESTS += gtest/tools/test_examples.sh gtest/tools/test_weft_mpi.sh
TESTS += gtest/tools/test_ucx_programs.sh
TESTS += gtest/tools/test_stats.sh gtest/tools/test_weft_top.sh
TESTS += gtest/tools/test_installed.sh gtest/tools/test_io_demo.sh gtest/tools/test_run_io_demo.sh
TESTS += gtest/tools/test_profile.sh gtest/tools/test_weft_calibrate.sh gtest/tools/test_weft_doctor.sh
TESTS += gtest/tools/test_manual.sh
