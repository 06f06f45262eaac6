# The table of verbs calls.

if HAVE_VERBS
ucp_sources += \
	lib/verbs/cm.c \
	lib/verbs/cm.h \
	lib/verbs/verbs.c \
	lib/verbs/verbs.h
else
ucp_sources += lib/verbs/absent.c
endif
