/* weft calibrate: what its command line and its measuring share. */
#ifndef WF_TOOLS_WEFT_CALIBRATE_H
#define WF_TOOLS_WEFT_CALIBRATE_H

#include "base/settings.h"

enum {
    WF_CALIBRATE_SMALL = 64, /* the shortest rendezvous */
    WF_CALIBRATE_LARGE = 1 << 20,
};

/* One-way times, in nanoseconds. */
struct wf_calibrate_times {
    double eager, small, large;
    bool was_disturbed; /* this process had to wait for its CPU */
};

/* calibrate_measure.c: times messages to a child of this process, with these two settings. */
struct wf_calibrate_times wf_calibrate_messages(const wf_settings_t *settings,
                                                const char *transports, const char *scheme);

/* Nanoseconds for each byte of a copy within the cache. */
double wf_calibrate_copy(void);

#endif
