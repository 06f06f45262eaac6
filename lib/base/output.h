/* The files that a job leaves behind. */
#ifndef WF_BASE_OUTPUT_H
#define WF_BASE_OUTPUT_H

#include "base/compiler.h"

#include <limits.h>
#include <stdio.h>

/* Replaces %h (host), %p (process), %c (CPU), %t (time), %u (user) and %e (program). */
void wf_path_expand(const char *pattern, char path[PATH_MAX]);

/*
 * Opens `path` as fopen() does and has `write` fill it. False, with errno set, if any was lost. A
 * limit on the size of files, or a pipe with no reader, does not end the process.
 */
bool wf_output_write(const char *path, const char *mode, void (*write)(FILE *, void *),
                     void *state);

/* The same for a stream that is open, which it closes. */
bool wf_output_fill(FILE *file, void (*write)(FILE *, void *), void *state);

#endif
