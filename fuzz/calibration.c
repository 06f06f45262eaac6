/* The file of weft calibrate. */
#include "fuzz/fuzz.h"

#include "core/calibration.h"
#include "proto/select.h"

#include <stdlib.h>
#include <string.h>

static void check_round_trip(const wf_calibration_t *calibration)
{
    char *text, damage[128];
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    require(stream, "out of memory");
    wf_calibration_print(calibration, stream);
    fclose(stream);

    wf_calibration_t again;
    require(wf_calibration_parse((wf_span_t){text, size}, &again, damage, sizeof damage),
            "%s, in:\n%s", damage, text);
    require(again.shm.latency == calibration->shm.latency &&
                again.loopback.wire == calibration->loopback.wire,
            "a cost has changed in:\n%s", text);
    free(text);
}

/* Any costs have to give a table that covers every size. */
static void check_table(const wf_costs_t *costs)
{
    static const wf_caps_t caps = {.max_short = 8192, .max_copy = 65536, .max_read = WF_MIB};
    static const wf_settings_t settings = {.rndv_thresh = WF_SIZE_AUTO,
                                           .zcopy_thresh = WF_SIZE_AUTO};
    wf_table_t table;
    wf_select(
        &(wf_question_t){.caps = &caps, .rail_caps = &caps, .costs = costs, .settings = &settings},
        &table);
    require(!wf_protocol_is_eager(wf_table_lookup(&table, SIZE_MAX)->protocol),
            "a message of any size would be eager");
}

static void run(input_t input)
{
    wf_calibration_t calibration;
    char damage[128] = "";
    wf_span_t text = {input.size ? (const char *)input.bytes : "", input.size};
    if (!wf_calibration_parse(text, &calibration, damage, sizeof damage)) {
        require(damage[0], "a file was refused without a reason");
        return;
    }
    check_round_trip(&calibration);
    check_table(&calibration.shm);
}

const target_t calibration_target = {"calibration", run};
