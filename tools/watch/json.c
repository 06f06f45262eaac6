/* A survey as JSON, which is also the tree of ucx_vfs. */
#include "tools/common/cli.h"
#include "tools/watch/survey.h"

#include <inttypes.h>

static void set(json_t *object, const char *key, json_t *value)
{
    wf_cli_need(json_object_set_new(object, key, value) ? NULL : object);
}

static void append(json_t *array, json_t *value)
{
    wf_cli_need(json_array_append_new(array, value) ? NULL : array);
}

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)wf_min(value, INT64_MAX));
}

/* As text, since many readers of JSON keep only 53 bits of a number. */
static json_t *bits(uint64_t value)
{
    return json_sprintf("0x%016" PRIx64, value);
}

static json_t *number_if(bool is_known, int value)
{
    return is_known ? json_integer(value) : json_null();
}

static void add_peer(json_t *object, const wf_survey_t *survey, const wf_counted_t *ep)
{
    const wf_process_t *peer = ep ? wf_survey_peer(survey, ep) : NULL;
    set(object, "peer", ep ? json_string(ep->name) : json_null());
    set(object, "peer_pid", number_if(peer, peer ? peer->pid : 0));
    set(object, "peer_rank", number_if(peer && peer->rank >= 0, peer ? peer->rank : 0));
}

static json_t *describe_wait(const wf_survey_t *survey, const wf_process_t *process,
                             const wf_worker_sample_t *worker, const wf_wait_t *wait)
{
    json_t *object = json_pack("{ss so}", "kind", wf_wait_name(wait), "bytes", count(wait->length));
    add_peer(object, survey, wait->ep ? &worker->counted[wait->ep] : NULL);
    if (!wf_wait_has_tag(wait))
        return object;
    set(object, "tag", bits(wait->tag));
    set(object, "mask", bits(wait->mask));
    if (process->mpi) {
        wf_mpi_envelope_t mpi = wf_mpi_decode(process->mpi, wait->tag, wait->mask);
        set(object, "mpi",
            json_pack("{si so so}", "context", mpi.context, "source",
                      number_if(!mpi.any_source, mpi.source), "tag",
                      number_if(!mpi.any_tag, mpi.tag)));
    }
    return object;
}

static void add_counters(json_t *object, const wf_counted_t *counted)
{
    for (wf_counter_t counter = 0; counter < WF_COUNTERS; counter++) {
        if (wf_subject_has(counted->subject, counter))
            set(object, wf_counters[counter].name, count(counted->values[counter]));
    }
}

static json_t *describe_all(const wf_survey_t *survey, const wf_worker_sample_t *worker,
                            wf_subject_t subject)
{
    json_t *all = json_array();
    for (const wf_counted_t *each = worker->counted; each < worker->counted + worker->count;
         each++) {
        if (each->subject != subject || !wf_counted_is_used(each))
            continue;
        json_t *object = json_pack("{ss}", "id", each->id);
        if (subject == WF_OF_EP) {
            add_peer(object, survey, each);
            set(object, "device", json_string(each->device));
            set(object, "state", json_string(each->state));
        }
        add_counters(object, each);
        append(all, object);
    }
    return all;
}

static json_t *describe_worker(const wf_survey_t *survey, const wf_process_t *process,
                               const wf_worker_sample_t *worker)
{
    double absence = wf_worker_absence(process, worker);
    json_t *waiting = json_array();
    json_t *object =
        json_pack("{ss ss ss so}", "id", worker->counted->id, "name", worker->counted->name,
                  "state", wf_worker_state(process, worker), "seconds_since_progress",
                  absence < 0 ? json_null() : json_real(absence));
    set(object, "exact", json_boolean(worker->is_exact));
    add_counters(object, worker->counted);
    for (size_t i = 0; i < worker->wait_count; i++)
        append(waiting, describe_wait(survey, process, worker, &worker->waits[i]));
    set(object, "waiting", waiting);
    set(object, "protocols", describe_all(survey, worker, WF_OF_PROTOCOL));
    set(object, "devices", describe_all(survey, worker, WF_OF_DEVICE));
    set(object, "endpoints", describe_all(survey, worker, WF_OF_EP));
    return object;
}

static json_t *describe_process(const wf_survey_t *survey, const wf_process_t *process)
{
    json_t *workers = json_array();
    for (size_t i = 0; i < process->sample.count; i++)
        append(workers, describe_worker(survey, process, &process->sample.workers[i]));
    return wf_cli_need(
        json_pack("{si ss so ss? ss? so}", "pid", process->pid, "command", process->command, "rank",
                  number_if(process->rank >= 0, process->rank), "mpi", wf_mpi_name(process->mpi),
                  "problem", process->problem, "workers", workers));
}

json_t *wf_survey_json(const wf_survey_t *survey)
{
    json_t *processes = json_array();
    for (size_t i = 0; i < survey->count; i++)
        append(processes, describe_process(survey, &survey->processes[i]));
    return wf_cli_need(json_pack("{si so}", "version", 1, "processes", processes));
}
