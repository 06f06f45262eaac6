dnl Flags that recipes for UCX pass, and that change nothing in Weft. docs/install.md lists them.

dnl Each of these is always built in, or has no counterpart.
m4_foreach_w([flag], [assertions backtrace-detail cma compiler-opt debug debug-data devel-headers
    doxygen-doc fault-injection frame-pointer logging mt numa openmp optimizations params-check
    profiling stats test-apps tuning], [AC_ARG_ENABLE(flag, [])])
m4_foreach_w([flag], [avx bfd march mcpu rc rdmacm sse41 sse42 ud valgrind], [AC_ARG_WITH(flag, [])])

dnl Weft carries the same traffic without these.
m4_foreach_w([flag], [dc devx dm efa gdrcopy ib-hw-tm knem mad mlx5 mlx5-dv xpmem],
    [AC_ARG_WITH(flag, [], [AS_IF([test "x$withval" != xno],
        [AC_MSG_NOTICE([--with-]flag[ has no effect on Weft])])])])

dnl A build without one of these would not be what the recipe asks for.
m4_foreach_w([flag], [gaudi go java rocm ugni ze],
    [AC_ARG_WITH(flag, [], [AS_IF([test "x$withval" != xno],
        [AC_MSG_ERROR([Weft has no support for ]flag[: leave out --with-]flag)])])])
