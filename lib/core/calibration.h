/* The costs that `weft calibrate` has measured on this machine, and the file that holds them. */
#ifndef WF_CORE_CALIBRATION_H
#define WF_CORE_CALIBRATION_H

#include "transport/transport.h"

#include <limits.h>

enum {
    WF_CALIBRATION_VERSION = 1,
    WF_CALIBRATION_SIZE = 4096, /* of a file, at most */
    WF_MACHINE_NAME_SIZE = 160,
};

/* A cost of 0 was not measured. */
typedef struct {
    char machine[WF_MACHINE_NAME_SIZE];
    wf_costs_t shm, loopback;
} wf_calibration_t;

typedef enum {
    WF_CALIBRATION_NONE,
    WF_CALIBRATION_USABLE,
    WF_CALIBRATION_FOREIGN,
    WF_CALIBRATION_DAMAGED,
} wf_calibration_state_t;

typedef struct {
    wf_calibration_state_t state;
    char path[PATH_MAX];
    char damage[128];
    wf_calibration_t contents;
} wf_calibration_file_t;

/* What tells this machine from others: its name, and its processors. */
void wf_calibration_machine(const wf_settings_t *settings, char name[WF_MACHINE_NAME_SIZE]);

/* False, with "", if the settings ask for no file. */
bool wf_calibration_path(const wf_settings_t *settings, char path[PATH_MAX]);

/* False, with the reason in `damage`, unless the text is a whole file. */
bool wf_calibration_parse(wf_span_t text, wf_calibration_t *calibration, char *damage, size_t size);
void wf_calibration_print(const wf_calibration_t *calibration, FILE *stream);

/* Logs nothing. */
void wf_calibration_load(const wf_settings_t *settings, wf_calibration_file_t *file);

/* Gives the devices their measured costs, if there are any. Warns of a damaged file, once. */
void wf_calibration_apply(const wf_settings_t *settings, wf_list_t *devices);

#endif
