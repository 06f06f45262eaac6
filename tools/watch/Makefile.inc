# What reads other processes, for weft top and ucx_vfs.
noinst_LTLIBRARIES += libwf_watch.la
libwf_watch_la_SOURCES = tools/watch/json.c tools/watch/mpi.c tools/watch/mpi.h \
	tools/watch/survey.c tools/watch/survey.h
