#include "monitor/peek.h"

#include <string.h>
#include <unistd.h>

static ssize_t read_at(wf_peek_t *peek, uint64_t address, void *copy, size_t size)
{
    if (!peek->reads_left || address > INT64_MAX)
        return -1;
    peek->reads_left--;
    return pread(peek->fd, copy, size, (off_t)address);
}

bool wf_peek(wf_peek_t *peek, uint64_t address, void *copy, size_t size)
{
    return read_at(peek, address, copy, size) == (ssize_t)size;
}

void wf_text_tame(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || (unsigned char)*text > '~')
            *text = '?';
    }
}

void wf_peek_text(wf_peek_t *peek, uint64_t address, char *text, size_t size)
{
    memset(text, 0, size);
    read_at(peek, address, text, size);
    wf_text_tame(text, size);
}

wf_walk_t wf_walk_begin(wf_peek_t *peek, uint64_t head, size_t offset, size_t size)
{
    wf_walk_t walk = {.peek = peek, .head = head, .node = head, .offset = offset, .size = size};
    walk.is_broken = !wf_peek(peek, head, &walk.next, sizeof walk.next);
    return walk;
}

/* Each entry has to lead back to the one before it, so a walk finds no cycle but the list's own. */
bool wf_walk_next(wf_walk_t *walk, void *entry)
{
    if (walk->is_broken || walk->next == walk->head)
        return false;
    const wf_list_t *node = (const wf_list_t *)((const char *)entry + walk->offset);
    walk->address = walk->next - walk->offset;
    walk->is_broken = !wf_peek(walk->peek, walk->address, entry, walk->size) ||
                      (uintptr_t)node->prev != walk->node;
    if (walk->is_broken)
        return false;
    walk->node = walk->next;
    walk->next = (uintptr_t)node->next;
    return true;
}
