/* weft doctor: a binary's dynamic symbols, by libelf, and its libraries, by the loader. */
#ifndef WF_TOOLS_WEFT_DOCTOR_SYMBOLS_H
#define WF_TOOLS_WEFT_DOCTOR_SYMBOLS_H

#include <stdbool.h>

struct wf_symbol {
    const char *name;
    bool is_defined, is_weak;
    bool is_dynamic;     /* else only the linker saw it */
    const char *section; /* or "" */
};

/* False if the file is no ELF binary that can be read. */
bool wf_symbols_visit(const char *path, void (*visit)(void *, const struct wf_symbol *),
                      void *state);

/* Each library that the loader would load with it. `path` is NULL for one that is not found. */
void wf_libraries_visit(const char *binary,
                        void (*visit)(void *, const char *name, const char *path), void *state);

#endif
