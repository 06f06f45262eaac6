# Tests of lib/api.
check_PROGRAMS += gtest/api/test_api
TESTS += gtest/api/test_api
gtest_api_test_api_SOURCES = \
	gtest/api/operations.cc gtest/api/operations.h gtest/api/test_am.cc \
	gtest/api/test_atomic.cc gtest/api/test_churn.cc gtest/api/test_listener.cc \
	gtest/api/listener.h gtest/api/test_listener_carriers.cc gtest/api/test_listener_failover.cc \
	gtest/api/test_memory.cc gtest/api/test_misuse.cc gtest/api/test_mixed.cc \
	gtest/api/test_parting.cc gtest/api/test_query.cc gtest/api/test_rails.cc \
	gtest/api/test_rma.cc gtest/api/misuse.h gtest/api/test_arguments.cc gtest/api/test_unmapping.cc \
	gtest/api/test_stream.cc gtest/api/test_threads.cc gtest/api/test_wakeup.cc \
	gtest/api/test_cancel.cc gtest/api/test_deadline.cc gtest/api/traffic.h
gtest_api_test_api_LDADD = $(UCP_TEST_LIBS)
gtest_api_test_api_LDFLAGS = $(UCP_TEST_LINK_FLAGS)
