/* The tables of weft top. Columns stand in order of importance: a narrow screen drops the last. */
#include "base/text.h"
#include "tools/common/cli.h"
#include "tools/weft/top.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define WHO "PID\tRANK\tW\t"
#define RATES "TX/s\tTX B/s\tRX/s\tRX B/s"

typedef struct {
    char text[WF_NAME_SIZE + 8];
} cell_t;

/* The four counters of traffic, and their rates. */
typedef struct {
    double totals[WF_RX_BYTES + 1], rates[WF_RX_BYTES + 1];
} flow_t;

typedef struct {
    char id[WF_NAME_SIZE];
    flow_t flow;
} sum_t;

/* A worker, and what it was in the survey before. */
typedef struct {
    const wf_survey_t *survey;
    const wf_process_t *process;
    const wf_worker_sample_t *worker, *earlier;
    double seconds;
} view_t;

static void add_row(wf_top_table_t *table, char *row)
{
    table->rows =
        (char **)wf_cli_need(reallocarray((void *)table->rows, table->count + 1, sizeof row));
    table->rows[table->count++] = row;
}

#define ADD_ROW(table, ...) add_row(table, wf_cli_format(__VA_ARGS__))

static cell_t scaled(double value)
{
    static const char prefixes[] = "kMGTPE";
    cell_t cell;
    int step = 0;
    for (; value >= 999.5 && prefixes[step]; step++)
        value /= 1000;
    int decimals = step && value < 99.95;
    snprintf(cell.text, sizeof cell.text, "%.*f%.*s", decimals, value, step > 0,
             &prefixes[step - (step > 0)]);
    return cell;
}

static cell_t four(const double *values)
{
    cell_t cell = {""};
    for (wf_counter_t counter = 0; counter <= WF_RX_BYTES; counter++)
        wf_text_append(cell.text, sizeof cell.text, "%s%s", counter ? "\t" : "",
                       scaled(values[counter]).text);
    return cell;
}

static cell_t depth(uint64_t value)
{
    cell_t cell;
    snprintf(cell.text, sizeof cell.text, "%" PRIu64 "%s", value,
             value >= WF_DEEPEST_COUNTED ? "+" : "");
    return cell;
}

static cell_t who(const view_t *view)
{
    cell_t cell, rank = {"-"};
    if (view->process->rank >= 0)
        snprintf(rank.text, sizeof rank.text, "%d", view->process->rank);
    snprintf(cell.text, sizeof cell.text, "%d\t%.16s\t%.16s", view->process->pid, rank.text,
             view->worker->counted->id);
    return cell;
}

static cell_t peer_of(const view_t *view, const wf_counted_t *ep)
{
    cell_t cell;
    const wf_process_t *peer = wf_survey_peer(view->survey, ep);
    if (peer)
        snprintf(cell.text, sizeof cell.text, "%s %d", peer->rank < 0 ? "pid" : "rank",
                 peer->rank < 0 ? peer->pid : peer->rank);
    else
        snprintf(cell.text, sizeof cell.text, "%s", ep->name);
    return cell;
}

static flow_t flow_of(const view_t *view, const wf_counted_t *counted)
{
    static const wf_counted_t nothing;
    const wf_counted_t *before = view->earlier ? &nothing : counted;
    size_t place = (size_t)(counted - view->worker->counted);
    for (size_t i = 0; view->earlier && before == &nothing && i < view->earlier->count; i++) {
        const wf_counted_t *each = &view->earlier->counted[(place + i) % view->earlier->count];
        if (each->subject == counted->subject && each->uid == counted->uid &&
            strcmp(each->id, counted->id) == 0)
            before = each;
    }
    flow_t flow;
    for (wf_counter_t counter = 0; counter <= WF_RX_BYTES; counter++) {
        uint64_t value = counted->values[counter];
        flow.totals[counter] = (double)value;
        flow.rates[counter] =
            (double)(value - wf_min(before->values[counter], value)) / view->seconds;
    }
    return flow;
}

static void add_worker(wf_top_table_t *table, const view_t *view)
{
    const wf_counted_t *own = view->worker->counted;
    double absence = wf_worker_absence(view->process, view->worker);
    char time[32] = "";
    if (absence >= 1)
        snprintf(time, sizeof time, absence < 600 ? " %.0fs" : " %.0fm",
                 absence < 600 ? absence : absence / 60);
    flow_t flow = flow_of(view, own);
    ADD_ROW(table, "%s\t%s%s\t%s\t%s\t%s\t%s\t%" PRIu64 "\t%s\t%s", who(view).text,
            wf_worker_state(view->process, view->worker), time,
            depth(own->values[WF_QUEUE_POSTED]).text, depth(own->values[WF_QUEUE_UNEXPECTED]).text,
            depth(own->values[WF_QUEUE_PENDING]).text, four(flow.rates).text,
            own->values[WF_EPS_OPEN], view->process->command, own->name);
}

static void add_wait(wf_top_table_t *table, const view_t *view, const wf_wait_t *wait)
{
    cell_t peer = {"-"}, tag = {"-"}, context = {"-"}, raw = {"-\t-"};
    if (wait->ep)
        peer = peer_of(view, &view->worker->counted[wait->ep]);
    if (wf_wait_has_tag(wait)) {
        snprintf(tag.text, sizeof tag.text, "0x%" PRIx64, wait->tag);
        snprintf(raw.text, sizeof raw.text, "%016" PRIx64 "\t%016" PRIx64, wait->tag, wait->mask);
    }
    if (wf_wait_has_tag(wait) && view->process->mpi) {
        wf_mpi_envelope_t mpi = wf_mpi_decode(view->process->mpi, wait->tag, wait->mask);
        if (wait->kind != WF_WAIT_SEND)
            snprintf(peer.text, sizeof peer.text, mpi.any_source ? "any" : "rank %d", mpi.source);
        snprintf(tag.text, sizeof tag.text, mpi.any_tag ? "any" : "%d", mpi.tag);
        snprintf(context.text, sizeof context.text, "%d", mpi.context);
    }
    ADD_ROW(table, "%s\t%s\t%s\t%s\t%s\t%" PRIu64 "\t%s", who(view).text, wf_wait_name(wait),
            peer.text, tag.text, context.text, wait->length, raw.text);
}

static void add_waits(wf_top_table_t *table, const view_t *view)
{
    for (wf_wait_kind_t kind = 0; kind <= WF_WAIT_TRANSFER; kind++) {
        for (size_t i = 0; i < view->worker->wait_count; i++) {
            if (view->worker->waits[i].kind == kind)
                add_wait(table, view, &view->worker->waits[i]);
        }
    }
}

static bool is_quiet(const view_t *view)
{
    flow_t flow = flow_of(view, view->worker->counted);
    return flow.rates[WF_TX_MESSAGES] == 0 && flow.rates[WF_RX_MESSAGES] == 0;
}

static void add_eps(wf_top_table_t *table, const view_t *view)
{
    for (size_t i = 0; i < view->worker->count; i++) {
        const wf_counted_t *ep = &view->worker->counted[i];
        if (ep->subject != WF_OF_EP)
            continue;
        flow_t flow = flow_of(view, ep);
        ADD_ROW(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s", who(view).text, peer_of(view, ep).text,
                ep->device, ep->state, depth(ep->values[WF_QUEUE_PENDING]).text,
                four(flow.rates).text, four(flow.totals).text);
    }
}

/* A row for each name, over all workers. */
static void add_sums(wf_top_table_t *table, const view_t *views, size_t view_count,
                     wf_subject_t subject)
{
    sum_t *sums = NULL;
    size_t count = 0;
    for (const view_t *view = views; view < views + view_count; view++) {
        for (size_t i = 0; i < view->worker->count; i++) {
            const wf_counted_t *counted = &view->worker->counted[i];
            if (counted->subject != subject || !wf_counted_is_used(counted))
                continue;
            size_t at = 0;
            while (at < count && strcmp(sums[at].id, counted->id) != 0)
                at++;
            if (at == count) {
                sums = wf_cli_need(reallocarray(sums, ++count, sizeof *sums));
                sums[at].flow = (flow_t){0};
                memcpy(sums[at].id, counted->id, sizeof counted->id);
            }
            flow_t flow = flow_of(view, counted);
            for (wf_counter_t counter = 0; counter <= WF_RX_BYTES; counter++) {
                sums[at].flow.rates[counter] += flow.rates[counter];
                sums[at].flow.totals[counter] += flow.totals[counter];
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        const flow_t *flow = &sums[i].flow;
        if (subject == WF_OF_DEVICE)
            ADD_ROW(table, "%s\t%s\t%s", sums[i].id, four(flow->rates).text,
                    four(flow->totals).text);
        else
            ADD_ROW(table, "%s\t%s\t%s\t%s\t%s", sums[i].id,
                    scaled(flow->rates[WF_TX_MESSAGES]).text, scaled(flow->rates[WF_TX_BYTES]).text,
                    scaled(flow->totals[WF_TX_MESSAGES]).text,
                    scaled(flow->totals[WF_TX_BYTES]).text);
    }
    free(sums);
}

static view_t view_of(const wf_top_t *top, const wf_process_t *process, size_t index)
{
    view_t view = {&top->survey, process, &process->sample.workers[index], NULL, 1};
    const wf_process_t *before = wf_survey_find(&top->earlier, process->pid);
    for (size_t i = 0; before && i < before->sample.count; i++) {
        if (before->sample.workers[i].counted->uid == view.worker->counted->uid) {
            view.earlier = &before->sample.workers[i];
            view.seconds = (double)wf_max(process->taken - before->taken, 1) / WF_SECOND;
        }
    }
    return view;
}

static void clear_tables(wf_top_t *top)
{
    for (wf_top_table_t *table = top->tables; table < top->tables + WF_TOP_TABLES; table++) {
        while (table->count)
            free(table->rows[--table->count]);
        free((void *)table->rows);
        table->rows = NULL;
    }
}

static void start_tables(wf_top_t *top)
{
    static const struct {
        const char *title, *headings;
    } kinds[WF_TOP_TABLES] = {
        [WF_TOP_WORKERS] = {"Workers",
                            WHO "-STATE\tPOSTED\tUNEXP\tPEND\t" RATES "\tEPS\t-COMMAND\t-NAME"},
        [WF_TOP_WAITING] = {"Waiting, oldest first",
                            WHO "-WHAT\t-PEER\tTAG\tCOMM\tBYTES\t-RAW TAG\t-MASK"},
        [WF_TOP_PROTOCOLS] = {"Protocols", "-PROTOCOL\tTX/s\tTX B/s\tTX\tTX B"},
        [WF_TOP_DEVICES] = {"Devices", "-DEVICE\t" RATES "\tTX\tTX B\tRX\tRX B"},
        [WF_TOP_EPS] = {"Endpoints",
                        WHO "-PEER\t-DEVICE\t-STATE\tPEND\t" RATES "\tTX\tTX B\tRX\tRX B"},
        [WF_TOP_UNREADABLE] = {"Unreadable", "PID\t-WHY"},
    };
    clear_tables(top);
    for (wf_top_topic_t topic = 0; topic < WF_TOP_TABLES; topic++) {
        top->tables[topic].title = kinds[topic].title;
        ADD_ROW(&top->tables[topic], "%s", kinds[topic].headings);
    }
}

void wf_top_refresh(wf_top_t *top)
{
    wf_survey_free(&top->earlier);
    top->earlier = top->survey;
    top->survey = wf_survey_take(top->pids, top->pid_count);
    start_tables(top);

    view_t *views = NULL;
    size_t count = 0;
    for (size_t i = 0; i < top->survey.count; i++) {
        const wf_process_t *process = &top->survey.processes[i];
        if (process->problem)
            ADD_ROW(&top->tables[WF_TOP_UNREADABLE], "%d\t%s", process->pid, process->problem);
        views = wf_cli_need(reallocarray(views, count + process->sample.count + 1, sizeof *views));
        for (size_t j = 0; j < process->sample.count; j++)
            views[count++] = view_of(top, process, j);
    }
    for (size_t i = 0; i < count; i++) {
        add_worker(&top->tables[WF_TOP_WORKERS], &views[i]);
        add_eps(&top->tables[WF_TOP_EPS], &views[i]);
        if (is_quiet(&views[i]))
            add_waits(&top->tables[WF_TOP_WAITING], &views[i]);
    }
    /* What waits in a worker that has traffic is likely gone by now, and so comes last. */
    for (size_t i = 0; i < count; i++) {
        if (!is_quiet(&views[i]))
            add_waits(&top->tables[WF_TOP_WAITING], &views[i]);
    }
    add_sums(&top->tables[WF_TOP_PROTOCOLS], views, count, WF_OF_PROTOCOL);
    add_sums(&top->tables[WF_TOP_DEVICES], views, count, WF_OF_DEVICE);
    free(views);
}

void wf_top_free(wf_top_t *top)
{
    clear_tables(top);
    wf_survey_free(&top->earlier);
    wf_survey_free(&top->survey);
}
