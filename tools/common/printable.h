/* Names in files and from the kernel may hold nearly any byte, and JSON and terminals may not. */
#ifndef WF_TOOLS_COMMON_PRINTABLE_H
#define WF_TOOLS_COMMON_PRINTABLE_H

#include <ctype.h>
#include <jansson.h>

/* Leaves printable UTF-8, with a question mark for each other byte. */
static inline void wf_make_printable(char *text)
{
    json_t *utf8 = json_string(text);
    for (char *next = text; *next; next++) {
        if (isascii(*next) ? !isprint(*next) : !utf8)
            *next = '?';
    }
    json_decref(utf8);
}

#endif
