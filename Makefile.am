# One non-recursive build. Each folder has a Makefile.inc, which names files from the top of the
# tree and appends (+=) to the variables that are declared here.

ACLOCAL_AMFLAGS = -I m4

# The flags are the same for every target, so that each file is compiled once. A fragment that
# needs a definition appends it to AM_CPPFLAGS. Includes are written from lib/ ("base/log.h") or
# from the top ("gtest/support/peer.h"); "config.h" has PACKAGE_VERSION and the build's flags.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/lib/include -I$(top_srcdir)/lib $(INIH_CFLAGS) \
	$(CUDA_CFLAGS) -DWF_SYSCONFDIR='"$(sysconfdir)"' -DWF_LIBDIR='"$(libdir)"'
# To pair neighbouring fields in a vector register takes more instructions than it saves.
AM_CFLAGS = -std=gnu11 -pthread $(WARNING_FLAGS) -fno-semantic-interposition -fno-plt \
	-fno-tree-slp-vectorize
AM_CXXFLAGS = -std=gnu++17 -pthread $(WARNING_FLAGS) $(GTEST_CFLAGS)

# Sources and private headers of the four libraries (see lib/Makefile.inc).
#   ucs_sources  libucs: lib/base and the ucs_* API. Exports ucs_*, and wf_* for the other three.
#   ucm_sources  libucm: exports ucm_*.
#   uct_sources  libuct: exports uct_*.
#   ucp_sources  libucp: all the rest of lib/. Exports ucp_* and weft_*, and wf_* for libuct.
ucs_sources =
ucm_sources =
uct_sources =
ucp_sources =

# What a program links, as its _LDADD.
#   PUBLIC_LIBS    the shared libraries, as a user's program sees them.
#   INTERNAL_LIBS  the same objects linked statically, with every internal name in reach.
PUBLIC_LIBS = libucp.la libuct.la libucm.la libucs.la
INTERNAL_LIBS = libwf_uct.la libwf_ucp.la libwf_ucm.la libwf_ucs.la

# A program's _LDFLAGS.
#   TOOL_LINK_FLAGS  installed: finds the libraries of its own prefix, even one that has been moved.
#   TEST_LINK_FLAGS  not installed: a real executable in the build tree, with no libtool wrapper.
TOOL_LINK_FLAGS = -Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN/$(LIB_FROM_BIN)'
TEST_LINK_FLAGS = -no-install
LIB_FROM_BIN := $(shell realpath -ms --relative-to="$(bindir)" "$(libdir)")

lib_LTLIBRARIES =
noinst_LTLIBRARIES =
bin_PROGRAMS =
dist_bin_SCRIPTS =
noinst_PROGRAMS =
noinst_HEADERS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh CHANGELOG.md LICENSE .clang-format .clang-tidy .shellcheckrc

# Tests (see gtest/Makefile.inc).
check_LTLIBRARIES =
check_PROGRAMS =
TESTS =

include lib/Makefile.inc
include tools/Makefile.inc
if HAVE_VERBS
include ibmock/Makefile.inc
include ibmock/rdmacm/Makefile.inc
include simtopo/Makefile.inc
endif
include tools/manual/Makefile.inc
include examples/Makefile.inc
include gtest/Makefile.inc

# A release has every header, listed or not, and these folders whole, however it was configured.
# EXTRA_DIST would add the build tree's folders of the same names.
whole_folders = benchmark ci contrib debian docs fuzz gtest ibmock simtopo
dist-hook:
	chmod -R u+w "$(distdir)"
	(cd "$(srcdir)" && find lib tools -name '*.h' | \
		tar -c --exclude=.deps --exclude=.libs --exclude=.dirstamp --exclude='*.l[ao]' \
			--exclude='*.o' --exclude='*.log' --exclude='*.trs' -T - $(whole_folders)) | \
		tar -x -C "$(distdir)"
	cd "$(distdir)" && rm -f $(bin_PROGRAMS) $(check_PROGRAMS) $(noinst_PROGRAMS) $(CLEANFILES)

# For ci/lint: the preprocessor's arguments, one to a line.
.PHONY: print-cppflags
print-cppflags:
	@printf '%s\n' $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS) $(GTEST_CFLAGS)

.PHONY: print-tests
print-tests:
	@printf '%s\n' $(TESTS)
