# Tests of lib/base, and of the ucs_*, ucm_* and uct_* functions.

check_PROGRAMS += gtest/base/test_base
TESTS += gtest/base/test_base
gtest_base_test_base_SOURCES = \
	gtest/base/clean_process.h \
	gtest/base/settings_fixture.h \
	gtest/base/test_copy.cc \
	gtest/base/test_log.cc \
	gtest/base/test_service.cc \
	gtest/base/test_settings.cc \
	gtest/base/test_settings_file.cc \
	gtest/base/test_settings_lists.cc \
	gtest/base/test_settings_print.cc
gtest_base_test_base_LDADD = $(INTERNAL_LIBS) $(GTEST_MAIN_LIBS)
gtest_base_test_base_LDFLAGS = $(TEST_LINK_FLAGS)

# Linked as a user's program is, so that it sees only what the libraries export.
check_PROGRAMS += gtest/base/test_exports
TESTS += gtest/base/test_exports
gtest_base_test_exports_SOURCES = \
	gtest/base/clean_process.h \
	gtest/base/test_exports.cc \
	gtest/base/test_ucp_config.cc \
	gtest/base/test_ucs.cc
gtest_base_test_exports_LDADD = $(PUBLIC_LIBS) $(GTEST_MAIN_LIBS) -ldl
gtest_base_test_exports_LDFLAGS = $(TEST_LINK_FLAGS)
