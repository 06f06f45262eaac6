AC_PREREQ([2.69])
AC_INIT([weft], [0.1.0])
AC_CONFIG_SRCDIR([lib/transport/transport.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl Only the tests are C++, and they compile three times faster without optimisation.
: ${CFLAGS="-O2 -g"}
: ${CXXFLAGS="-O0 -g1"}
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static pic-only])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_FLAGS="-Wall -Wextra"
AS_IF([test "x$enable_werror" = xyes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

PKG_CHECK_MODULES([INIH], [inih], [],
    [AC_MSG_ERROR([inih is missing: install libinih-dev (Debian) or inih-devel (Fedora)])])
AC_CHECK_HEADER([uthash.h], [],
    [AC_MSG_ERROR([uthash is missing: install uthash-dev (Debian) or uthash-devel (Fedora)])])

AC_ARG_WITH([verbs],
    [AS_HELP_STRING([--with-verbs@<:@=DIR@:>@],
        [InfiniBand, ibmock and simtopo, with rdma-core's headers in DIR/include @<:@default: yes@:>@])],
    [], [with_verbs=yes])
AS_CASE([$with_verbs], [yes|no], [], [CPPFLAGS="$CPPFLAGS -I$with_verbs/include"])
AS_IF([test "x$with_verbs" != xno], [
    AC_CHECK_HEADER([infiniband/verbs.h], [],
        [AC_MSG_ERROR([the verbs headers are missing: install libibverbs-dev (Debian) or rdma-core-devel (Fedora), or use --without-verbs])])
    AC_CHECK_HEADER([rdma/rdma_cma.h], [],
        [AC_MSG_ERROR([the rdmacm headers are missing: install librdmacm-dev (Debian) or rdma-core-devel (Fedora), or use --without-verbs])])
    AC_DEFINE([HAVE_VERBS], [1], [Whether InfiniBand is built in.])
])
AM_CONDITIONAL([HAVE_VERBS], [test "x$with_verbs" != xno])

PKG_CHECK_MODULES([JANSSON], [jansson], [],
    [AC_MSG_ERROR([jansson is missing: install libjansson-dev (Debian) or jansson-devel (Fedora)])])
AC_CHECK_HEADER([gelf.h], [],
    [AC_MSG_ERROR([libelf is missing: install libelf-dev (Debian) or elfutils-libelf-devel (Fedora)])])

AC_ARG_WITH([fuse3],
    [AS_HELP_STRING([--with-fuse3], [ucx_vfs, with libfuse3 @<:@default: if it is there@:>@])],
    [], [with_fuse3=check])
have_fuse=no
AS_IF([test "x$with_fuse3" != xno], [PKG_CHECK_MODULES([FUSE], [fuse3], [have_fuse=yes], [
    AS_IF([test "x$with_fuse3" = xcheck],
        [AC_MSG_WARN([ucx_vfs is left out: install libfuse3-dev (Debian) or fuse3-devel (Fedora)])],
        [AC_MSG_ERROR([libfuse3 is missing: install libfuse3-dev (Debian) or fuse3-devel (Fedora), or use --without-fuse3])])])])
AM_CONDITIONAL([HAVE_FUSE], [test $have_fuse = yes])

AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
        [GPU memory, with DIR/include/cuda.h of CUDA 12 or later @<:@default: if it is in $CUDA_HOME, /usr/local/cuda or /usr@:>@])],
    [], [with_cuda=check])
AS_CASE([$with_cuda],
    [no], [set --],
    [yes|check], [set -- ${CUDA_HOME:+"$CUDA_HOME"} /usr/local/cuda /usr],
    [set -- "$with_cuda"])
AC_MSG_CHECKING([for cuda.h of CUDA 12 or later])
cuda_include=no
for cuda_home; do
    for folder in "$cuda_home/include" "$cuda_home"/targets/*/include; do
        AS_IF([grep -qsE '^#define CUDA_VERSION (1@<:@2-9@:>@|@<:@2-9@:>@.)...' "$folder/cuda.h"],
            [cuda_include=$(cd "$folder" && pwd); break 2])
    done
done
AC_MSG_RESULT([$cuda_include])
dnl To name /usr/include with -isystem breaks the C++ library's #include_next.
AS_CASE([$cuda_include:$with_cuda],
    [no:no|no:check|/usr/include:*], [],
    [no:*], [AC_MSG_ERROR([there is no include/cuda.h of CUDA 12 or later in $*: give the toolkit's folder to --with-cuda, or use --without-cuda])],
    [CUDA_CFLAGS="-isystem$cuda_include"])
AC_SUBST([CUDA_CFLAGS])
AS_IF([test "$cuda_include" != no], [AC_DEFINE([HAVE_CUDA], [1], [Whether there is a cuda.h.])])
AM_CONDITIONAL([HAVE_CUDA], [test "$cuda_include" != no])

have_simtopo=yes
PKG_CHECK_MODULES([XML], [libxml-2.0], [], [have_simtopo=no])
PKG_CHECK_MODULES([GRAPHVIZ], [libgvc], [], [have_simtopo=no])
AS_IF([test $have_simtopo = no && test "x$with_verbs" != xno],
    [AC_MSG_WARN([simtopo is left out: install libxml2-dev and libgraphviz-dev (Debian) or libxml2-devel and graphviz-devel (Fedora)])])
AM_CONDITIONAL([HAVE_SIMTOPO], [test $have_simtopo = yes])

AC_ARG_ENABLE([gtest],
    [AS_HELP_STRING([--enable-gtest], [build the googletest suites for "make check"])])
AS_IF([test "x$enable_gtest" = xyes], [
    AS_IF([test "x$with_verbs" = xno],
        [AC_MSG_ERROR([the tests run on ibmock, so --enable-gtest needs --with-verbs])])
    PKG_CHECK_MODULES([GTEST], [gmock gtest], [],
        [AC_MSG_ERROR([googletest is missing: install libgmock-dev (Debian) or gmock-devel (Fedora)])])
    PKG_CHECK_MODULES([GTEST_MAIN], [gmock gtest_main])
    PKG_CHECK_MODULES([HWLOC], [hwloc >= 2], [],
        [AC_MSG_ERROR([hwloc is missing: install libhwloc-dev (Debian) or hwloc-devel (Fedora)])])
])
AM_CONDITIONAL([HAVE_GTEST], [test "x$enable_gtest" = xyes])

AC_ARG_ENABLE([examples],
    [AS_HELP_STRING([--enable-examples], [install the examples as programs, beside their sources])])
AM_CONDITIONAL([HAVE_EXAMPLES], [test "x$enable_examples" = xyes])

AC_ARG_WITH([mpi],
    [AS_HELP_STRING([--with-mpi@<:@=DIR@:>@],
        [let mpirun start ucx_perftest, with the MPI of DIR/bin/mpicc @<:@default: no@:>@])],
    [], [with_mpi=no])
AS_IF([test "x$with_mpi" != xno], [
    AS_CASE([$with_mpi], [yes], [mpicc=mpicc], [mpicc=$with_mpi/bin/mpicc])
    mpi_command=$("$mpicc" -show) ||
        AC_MSG_ERROR([cannot run "$mpicc -show": give an MPI's folder to --with-mpi])
    for word in $mpi_command; do
        AS_CASE([$word],
            [-I*], [MPI_CFLAGS="$MPI_CFLAGS $word"],
            [-L*|-l*|-Wl,*], [MPI_LIBS="$MPI_LIBS $word"])
    done
])
AC_SUBST([MPI_CFLAGS])
AC_SUBST([MPI_LIBS])
AM_CONDITIONAL([HAVE_MPI], [test "x$with_mpi" != xno])

m4_include([contrib/ucx_flags.m4])

dnl Manual pages come from running each program.
AM_CONDITIONAL([CAN_RUN_PROGRAMS], [test "x$cross_compiling" != xyes])

dnl Without it, a program that was linked to Weft would load the system's UCX.
AS_IF([test "x$prefix" != x/usr], [PC_RUNPATH='-Wl,-rpath,${libdir}'])
AC_SUBST([PC_RUNPATH])

AC_DEFINE_UNQUOTED([WF_CONFIGURE_FLAGS], ["$(echo "$ac_configure_args" | tr -d '"\\')"],
    [The arguments that configure was given.])
AC_DEFINE_UNQUOTED([WF_BUILD_HOST], ["$host"], [The system that this build runs on.])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile lib/pkgconfig/ucx.pc lib/pkgconfig/ucx-uct.pc lib/pkgconfig/ucx-ucs.pc
    lib/pkgconfig/weft.pc])
AC_OUTPUT
