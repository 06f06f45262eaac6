# The public headers, installed at UCX's paths, and what pkg-config and CMake find them by.

public_headers = \
	ucm/api/ucm.h \
	ucp/api/device/ucp_host.h \
	ucp/api/ucp.h \
	ucp/api/ucp_compat.h \
	ucp/api/ucp_def.h \
	ucp/api/ucp_version.h \
	ucs/async/async_fwd.h \
	ucs/config/global_opts.h \
	ucs/config/types.h \
	ucs/datastruct/callbackq.h \
	ucs/datastruct/callbackq_compat.h \
	ucs/datastruct/linear_func.h \
	ucs/debug/log_def.h \
	ucs/debug/memtrack.h \
	ucs/memory/memory_type.h \
	ucs/profile/profile_defs.h \
	ucs/profile/profile_off.h \
	ucs/profile/profile_on.h \
	ucs/stats/stats_fwd.h \
	ucs/sys/compiler_def.h \
	ucs/sys/sock.h \
	ucs/sys/string.h \
	ucs/sys/stubs.h \
	ucs/sys/topo/base/topo.h \
	ucs/time/time_def.h \
	ucs/type/cpu_set.h \
	ucs/type/status.h \
	ucs/type/thread_mode.h \
	uct/api/tl.h \
	uct/api/uct.h \
	uct/api/uct_def.h \
	uct/api/version.h \
	weft/weft.h

EXTRA_DIST += $(public_headers:%=lib/include/%)

# Automake's nobase_ would keep "lib/include" in the installed path.
install-data-local:
	cd $(srcdir)/lib/include && for header in $(public_headers); do \
		install -D -C -m 644 $$header '$(DESTDIR)$(includedir)'/$$header || exit; \
	done

uninstall-local:
	cd '$(DESTDIR)$(includedir)' && rm -f $(public_headers)

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = lib/pkgconfig/ucx.pc lib/pkgconfig/ucx-uct.pc lib/pkgconfig/ucx-ucs.pc \
	lib/pkgconfig/weft.pc

cmakedir = $(libdir)/cmake/ucx
dist_cmake_DATA = lib/cmake/ucx-config-version.cmake
cmake_DATA = lib/cmake/ucx-config.cmake
EXTRA_DIST += lib/cmake/ucx-config.cmake.in
CLEANFILES += lib/cmake/ucx-config.cmake

lib/cmake/ucx-config.cmake: lib/cmake/ucx-config.cmake.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		sed "s|@include_from_lib[@]|$$(realpath -ms --relative-to='$(libdir)' '$(includedir)')|" $< >$@
