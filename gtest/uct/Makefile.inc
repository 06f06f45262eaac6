# Tests of UCT, through its public API.
check_PROGRAMS += gtest/uct/test_uct
TESTS += gtest/uct/test_uct gtest/uct/test_mpi.sh
gtest_uct_test_uct_SOURCES = \
	gtest/uct/interface.cc gtest/uct/interface.h gtest/uct/test_access.cc \
	gtest/uct/test_messages.cc gtest/uct/test_objects.cc
gtest_uct_test_uct_LDADD = $(UCP_TEST_LIBS)
gtest_uct_test_uct_LDFLAGS = $(UCP_TEST_LINK_FLAGS)
