#include "base/maps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

/* `line` is "START-END rw-p OFFSET MAJOR:MINOR INODE NAME". */
static wf_map_t parse(const char *line)
{
    char *rest;
    wf_map_t map = {.start = strtoull(line, &rest, 16)};
    map.end = strtoull(rest + 1, &rest, 16);
    rest = strchrnul(rest + strlen(" rw-p "), ' ');
    unsigned major = (unsigned)strtoul(rest, &rest, 16);
    unsigned minor = (unsigned)strtoul(rest + 1, &rest, 16);
    map.device = makedev(major, minor);
    map.inode = strtoull(rest, NULL, 10);
    return map;
}

/* This is the process's own address space, for which no other root of procfs can stand in. */
void wf_maps_walk(bool (*visit)(const wf_map_t *map, const void *context), const void *context)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return;
    char *line = NULL;
    size_t size = 0;
    for (bool goes_on = true; goes_on && getline(&line, &size, maps) > 0;) {
        wf_map_t map = parse(line);
        goes_on = visit(&map, context);
    }
    free(line);
    fclose(maps);
}
