if HAVE_FUSE
AM_CPPFLAGS += $(FUSE_CFLAGS)
bin_PROGRAMS += tools/ucx_vfs/ucx_vfs
endif
tools_ucx_vfs_ucx_vfs_SOURCES = tools/ucx_vfs/main.c tools/ucx_vfs/tree.c tools/ucx_vfs/tree.h
tools_ucx_vfs_ucx_vfs_LDADD = libwf_watch.la libwf_cli.la $(INTERNAL_LIBS) $(JANSSON_LIBS) \
	$(FUSE_LIBS)
