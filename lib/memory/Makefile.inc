# Datatypes, mapped regions and their keys, and GPU memory.
ucp_sources += \
	lib/memory/atomic.h \
	lib/memory/cache.c \
	lib/memory/cache.h \
	lib/memory/cuda/library.h \
	lib/memory/data.c \
	lib/memory/data.h \
	lib/memory/data_kind.h \
	lib/memory/gpu.c \
	lib/memory/gpu.h \
	lib/memory/imports.c \
	lib/memory/imports.h \
	lib/memory/mapping.c \
	lib/memory/mapping.h \
	lib/memory/ranges.c \
	lib/memory/ranges.h \
	lib/memory/staged.c \
	lib/memory/staged.h \
	lib/memory/stager.c \
	lib/memory/stager.h \
	lib/memory/watcher.c \
	lib/memory/watcher.h

if HAVE_CUDA
ucp_sources += \
	lib/memory/cuda/context.c \
	lib/memory/cuda/driver.c \
	lib/memory/cuda/driver.h \
	lib/memory/cuda/memory.c \
	lib/memory/cuda/session.c
else
ucp_sources += lib/memory/cuda/absent.c
endif
