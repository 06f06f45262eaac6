# The fuzz targets, in one program. fuzz/replay runs the corpus in any build. fuzz/fuzz has
# libFuzzer's main(), and only ci/fuzz builds it.

if HAVE_SIMTOPO
fuzz_sources = \
	$(VIRTUAL_TIME_SOURCES) \
	fuzz/addresses.c \
	fuzz/api.c \
	fuzz/calibration.c \
	fuzz/calls.c \
	fuzz/fuzz.h \
	fuzz/hca.c \
	fuzz/ib.c \
	fuzz/input.c \
	fuzz/machines.c \
	fuzz/main.c \
	fuzz/meddling.c \
	fuzz/operation.c \
	fuzz/profiles.c \
	fuzz/protocols.c \
	fuzz/scene.c \
	fuzz/scene.h \
	fuzz/settings.c \
	fuzz/shm.c \
	fuzz/sockets.c \
	fuzz/sysfs.c \
	fuzz/tcp.c

check_PROGRAMS += fuzz/replay
fuzz_replay_SOURCES = $(fuzz_sources) fuzz/replay.c
fuzz_replay_LDADD = libwf_read_profile.la libwf_cli.la $(SIMTOPO_LIBS) $(INTERNAL_LIBS) $(IBMOCK_LIBS)
fuzz_replay_LDFLAGS = $(TEST_LINK_FLAGS) $(VIRTUAL_TIME_LINK_FLAGS) \
	-Wl,--wrap=recv,--wrap=recvmsg,--wrap=wf_ib_lockable,--wrap=wf_log,--wrap=wf_log_set_file \
	-Wl,--wrap=wf_segment_open,--wrap=wf_setting_nearest
TESTS += fuzz/test_corpus.sh

EXTRA_PROGRAMS = fuzz/fuzz
fuzz_fuzz_SOURCES = $(fuzz_sources)
fuzz_fuzz_LDADD = $(fuzz_replay_LDADD)
fuzz_fuzz_LDFLAGS = $(fuzz_replay_LDFLAGS) -fsanitize=fuzzer
endif
