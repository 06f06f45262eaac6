/* What the fuzz targets share. docs/testing.md says how to run them. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include "base/compiler.h"

#include <stdio.h>

/* The bytes not yet used. Past their end, every choice is 0. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
} input_t;

typedef struct {
    const char *name;
    void (*run)(input_t input);
} target_t;

extern const target_t api_target, protocols_target, shm_target, tcp_target, ib_target,
    addresses_target, settings_target, sysfs_target, machines_target, profiles_target,
    calibration_target;

/* libFuzzer's entry points. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define require(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))
_Noreturn void fail(const char *format, ...) WF_PRINTF(1, 2);

/* Takes what the library prints. */
extern FILE *nowhere;

/* ---- input.c ---- */

/* As many of `size` bytes as are left. */
input_t take(input_t *input, size_t size);
uint64_t take_number(input_t *input, size_t size);
/* Ends at a line break or a NUL. Returns `text`. */
char *take_line(input_t *input, char *text, size_t size);

static inline unsigned below(input_t *input, unsigned limit)
{
    return (unsigned)take_number(input, limit > UINT8_MAX + 1 ? 2 : 1) % limit;
}

#define PICK(input, type, ...) \
    (((type[]){__VA_ARGS__})[below(input, sizeof((type[]){__VA_ARGS__}) / sizeof(type))])

/* Changes one field of up to 8 bytes: by a little, to an extreme, or to `known`. */
void damage(input_t *input, void *bytes, size_t length, uint64_t known);

#endif
