# The library among real namespaces, limits, strangers and deaths.

check_PROGRAMS += gtest/system/test_system
TESTS += gtest/system/test_system.sh
gtest_system_test_system_SOURCES = \
	gtest/api/operations.cc \
	gtest/system/hosts.cc gtest/system/hosts.h \
	gtest/system/peers.cc gtest/system/peers.h \
	gtest/system/test_containers.cc gtest/system/test_death.cc gtest/system/test_endurance.cc \
	gtest/system/test_interfaces.cc gtest/system/test_leaving.cc gtest/system/test_partition.cc \
	gtest/system/test_strangers.cc
gtest_system_test_system_LDADD = $(UCP_TEST_LIBS)
gtest_system_test_system_LDFLAGS = $(UCP_TEST_LINK_FLAGS)
