# Counters, their reports, and what lets another process read them.
ucp_sources += \
	lib/monitor/counters.c \
	lib/monitor/counters.h \
	lib/monitor/peek.c \
	lib/monitor/peek.h \
	lib/monitor/report.c \
	lib/monitor/report.h \
	lib/monitor/report_text.c \
	lib/monitor/roster.c \
	lib/monitor/roster.h \
	lib/monitor/sample.c \
	lib/monitor/sample.h
