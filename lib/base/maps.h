/* The mappings of this process's address space. */
#ifndef WF_BASE_MAPS_H
#define WF_BASE_MAPS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uintptr_t start, end;
    dev_t device; /* with the inode, 0 for private memory */
    ino_t inode;
} wf_map_t;

/* Visits them from the lowest up, while `visit` returns true. Without procfs it finds none. */
void wf_maps_walk(bool (*visit)(const wf_map_t *map, const void *context), const void *context);

#endif
