# The four libraries. Each is a convenience library, which tests link to reach internal names,
# wrapped in a shared library that exports only the public ones.

include lib/include/Makefile.inc
include lib/base/Makefile.inc
include lib/topo/Makefile.inc
include lib/verbs/Makefile.inc
include lib/memory/Makefile.inc
include lib/transport/Makefile.inc
include lib/transport/ib/Makefile.inc
include lib/core/Makefile.inc
include lib/proto/Makefile.inc
include lib/monitor/Makefile.inc
include lib/api/Makefile.inc

noinst_LTLIBRARIES += libwf_ucs.la libwf_ucm.la libwf_uct.la libwf_ucp.la
libwf_ucs_la_SOURCES = $(ucs_sources)
libwf_ucs_la_LIBADD = $(INIH_LIBS) -ldl -lm
libwf_ucm_la_SOURCES = $(ucm_sources)
libwf_uct_la_SOURCES = $(uct_sources)
libwf_ucp_la_SOURCES = $(ucp_sources)
libwf_ucp_la_LIBADD = -ldl -lm

# UCX's sonames, with unversioned symbols. $ORIGIN keeps each library with its siblings in a
# program whose own search path leads to UCX. The dots keep glibc's word-wide comparison inside the
# string, where Valgrind would report it.
shared_ldflags = -version-info 0:0:0 -Wl,-Bsymbolic-functions -Wl,--as-needed \
	-Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN/././././.'

# Each library comes after those that it links, which is the order of installation.
lib_LTLIBRARIES += libucs.la libucm.la libucp.la libuct.la
EXTRA_DIST += lib/libucs.map lib/libucm.map lib/libuct.map lib/libucp.map

libucs_la_SOURCES =
libucs_la_LIBADD = libwf_ucs.la
libucs_la_LDFLAGS = $(shared_ldflags) -Wl,--version-script=$(srcdir)/lib/libucs.map
EXTRA_libucs_la_DEPENDENCIES = lib/libucs.map

libucm_la_SOURCES =
libucm_la_LIBADD = libwf_ucm.la libucs.la
libucm_la_LDFLAGS = $(shared_ldflags) -Wl,--version-script=$(srcdir)/lib/libucm.map
EXTRA_libucm_la_DEPENDENCIES = lib/libucm.map

libuct_la_SOURCES =
libuct_la_LIBADD = libwf_uct.la libucp.la libucs.la
libuct_la_LDFLAGS = $(shared_ldflags) -Wl,--version-script=$(srcdir)/lib/libuct.map
EXTRA_libuct_la_DEPENDENCIES = lib/libuct.map

libucp_la_SOURCES =
libucp_la_LIBADD = libwf_ucp.la libucs.la
libucp_la_LDFLAGS = $(shared_ldflags) -Wl,--version-script=$(srcdir)/lib/libucp.map
EXTRA_libucp_la_DEPENDENCIES = lib/libucp.map
