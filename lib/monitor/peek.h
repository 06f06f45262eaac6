/*
 * Reads a process's memory, this one's too, with no help from it and no lock. What comes back may
 * be torn, stale or anything at all, so a pointer in it is only ever passed to these functions.
 */
#ifndef WF_MONITOR_PEEK_H
#define WF_MONITOR_PEEK_H

#include "base/list.h"

typedef struct {
    int fd;            /* /proc/PID/mem */
    size_t reads_left; /* which bounds the work, whatever the memory holds */
} wf_peek_t;

bool wf_peek(wf_peek_t *peek, uint64_t address, void *copy, size_t size);

/* Copies a string that ends within `size` bytes or is cut there, as printable ASCII. */
void wf_peek_text(wf_peek_t *peek, uint64_t address, char *text, size_t size);

/* Ends the text within `size` bytes, and makes it printable ASCII. */
void wf_text_tame(char *text, size_t size);

/* A walk along a list, whose entries have `size` bytes and their node at `offset`. */
typedef struct {
    wf_peek_t *peek;
    uint64_t head, node, next;
    size_t offset, size;
    uint64_t address; /* of the entry */
    bool is_broken;   /* the list changed under the walk, which has ended */
} wf_walk_t;

wf_walk_t wf_walk_begin(wf_peek_t *peek, uint64_t head, size_t offset, size_t size);
#define WF_WALK(peek, head, type, member) \
    wf_walk_begin(peek, head, offsetof(type, member), sizeof(type))

/* Copies the next entry. False at the end. */
bool wf_walk_next(wf_walk_t *walk, void *entry);

#endif
