/* weft explain: asks the library's own selection, through a worker that connects to nobody. */
#include "core/gpus.h"
#include "proto/engine.h"
#include "proto/plan.h"
#include "tools/common/check.h"
#include "tools/common/printable.h"
#include "tools/weft/explain.h"

#include <stdlib.h>
#include <string.h>

/* Linux lets an interface's name hold nearly any byte, and JSON and XML do not. */
static void copy_printable(char *copy, size_t size, const char *text)
{
    snprintf(copy, size, "%s", text);
    wf_make_printable(copy);
}

/* NULL if the settings leave no device at all. */
static wf_context_t *create_context(const wf_settings_t *settings)
{
    const ucp_params_t params = {.features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_STREAM |
                                             UCP_FEATURE_RMA};
    wf_context_t *context = NULL;
    ucs_status_t status = wf_context_create(&params, settings, &context);
    if (status != UCS_ERR_NO_DEVICE)
        wf_cli_check(status, "create a context");
    return context;
}

/* A context can tell that a name is no device's only when every transport has looked. */
void wf_explain_check_devices(const wf_settings_t *settings)
{
    wf_settings_t wide = *settings;
    wide.transports = ~0U;
    ucp_cleanup(create_context(&wide));
}

static const wf_place_t *find_gpu(wf_topo_t *topo, unsigned index)
{
    unsigned count = wf_topo_gpu_count(topo);
    if (index < count)
        return wf_topo_gpu(topo, index);
    char known[1024] = "";
    for (unsigned i = 0; i < count; i++)
        wf_text_append(known, sizeof known, "%s cuda:%u (%s)", i ? "," : "", i,
                       wf_place_pci(wf_topo_gpu(topo, i)));
    wf_cli_refuse("--memory cuda:%u: this machine has%s", index, count ? known : " no GPU");
}

static void write_title(struct wf_explanation *explanation, wf_topo_t *topo,
                        const struct wf_explain_question *question)
{
    static const char *const peers[] = {[WF_PEER_SELF] = "the same worker",
                                        [WF_PEER_LOCAL] = "another process on this host",
                                        [WF_PEER_REMOTE] = "a host like this one"};
    char *title = explanation->title;
    size_t size = sizeof explanation->title;
    if (question->gpu == WF_EXPLAIN_HOST_MEMORY)
        wf_text_append(title, size, "From host memory");
    else
        wf_text_append(title, size, "From cuda:%d (%s)", question->gpu,
                       wf_place_pci(find_gpu(topo, (unsigned)question->gpu)));
    wf_text_append(title, size, " to %s", peers[question->peer]);
}

static struct wf_explain_span span_of(const wf_question_t *question, const wf_line_t *line)
{
    return (struct wf_explain_span){.protocol = wf_protocol_name_for(question, line->protocol),
                                    .first = line->first,
                                    .last = line->last,
                                    .fixed = line->fixed,
                                    .per_byte = line->per_byte,
                                    .rejected = line->rejected};
}

static struct wf_explain_lane lane_of(const wf_plan_t *plan, wf_lane_share_t share)
{
    struct wf_explain_lane lane = {.transport = share.device->transport->name,
                                   .share = share.share};
    copy_printable(lane.device, sizeof lane.device, share.device->name);
    copy_printable(lane.pci, sizeof lane.pci,
                   wf_place_pci(wf_device_place(plan->worker->context, share.device)));
    return lane;
}

static void add_lanes(struct wf_explain_span *span, const wf_plan_t *plan, const wf_range_t *range)
{
    wf_lane_share_t shares[WF_MAX_RAILS];
    span->lane_count = wf_plan_lanes(plan, range, shares);
    for (unsigned i = 0; i < span->lane_count; i++)
        span->lanes[i] = lane_of(plan, shares[i]);
}

static void add_operation(struct wf_explain_operation *operation, const wf_plan_t *plan,
                          const wf_operation_t *kind)
{
    wf_question_t question = plan->question;
    question.choice = kind->choice;
    question.datatype = WF_DATA_CONTIG;
    operation->name = kind->name;

    const wf_range_t *range = plan->tables[kind->choice][WF_DATA_CONTIG].ranges;
    for (size_t first = 0; !operation->range_count || first; first = range++->last + 1) {
        wf_line_t line = wf_protocol_line(&question, range->protocol, range->rails);
        line.first = first;
        line.last = range->last;
        line.rejected = NULL;
        struct wf_explain_span *span = &operation->ranges[operation->range_count++];
        *span = span_of(&question, &line);
        add_lanes(span, plan, range);
    }

    wf_line_t lines[WF_MAX_LINES];
    for (unsigned i = 0, count = wf_lines(&question, lines); i < count; i++) {
        /* A protocol that stripes has a line for each number of rails, and needs one reason. */
        bool is_repeat = lines[i].rejected && lines[i].rails > 1;
        bool is_for_others =
            kind->choice == WF_CHOICE_EAGER && !wf_protocol_is_eager(lines[i].protocol);
        if (!is_repeat && !is_for_others)
            operation->candidates[operation->candidate_count++] = span_of(&question, &lines[i]);
    }
}

static void reject(struct wf_explanation *explanation, const wf_device_t *device, const char *why)
{
    struct wf_explain_rejection *entry = &explanation->rejections[explanation->rejection_count++];
    entry->transport = device->transport->name;
    copy_printable(entry->device, sizeof entry->device, device->name);
    copy_printable(entry->reason, sizeof entry->reason, why);
}

static bool carries_something(const wf_plan_t *plan, const wf_device_t *device)
{
    if (plan->worker->lanes[plan->way.main.lane].device == device)
        return true;
    for (const wf_operation_t *kind = wf_operations; kind->name; kind++) {
        for (const wf_range_t *range = plan->tables[kind->choice][WF_DATA_CONTIG].ranges;;
             range++) {
            wf_lane_share_t shares[WF_MAX_RAILS];
            for (unsigned i = wf_plan_lanes(plan, range, shares); i--;) {
                if (shares[i].device == device)
                    return true;
            }
            if (range->last == SIZE_MAX)
                break;
        }
    }
    return false;
}

static const char *why_no_rail(const wf_settings_t *settings)
{
    return settings->max_rndv_rails < WF_MAX_RAILS
               ? "as one more rail it is past UCX_MAX_RNDV_RAILS, or gains nothing"
               : "as one more rail it gains nothing at any size";
}

/* Leaves the lanes and `*routes` as the GPU sees them, for the reasons against the other devices.
 */
static const wf_plan_t *plan_for_gpu(wf_worker_t *worker, const wf_plan_t *host,
                                     const struct wf_explain_question *question,
                                     wf_routes_t **routes)
{
    unsigned index = (unsigned)question->gpu;
    wf_offer_t *offers = wf_cli_need(calloc(worker->lane_count, sizeof *offers));
    wf_cli_check(wf_worker_weigh(worker, find_gpu(worker->context->topo, index), index, offers),
                 "weigh the devices");
    const wf_plan_t *plan = wf_cli_need(wf_plan_for_gpu(worker, host, offers, true));
    for (unsigned i = 0; i < worker->lane_count; i++)
        worker->lanes[i].offer = offers[i];
    free(offers);
    wf_routes_free(*routes);
    *routes = wf_cli_need(wf_routes_imagine(worker, question->peer));
    return plan;
}

/* Why the settings or the build allow none of that GPU's memory, or NULL. */
static const char *gpu_obstacle(const wf_settings_t *settings, int gpu, char *text, size_t size)
{
    if (gpu == WF_EXPLAIN_HOST_MEMORY)
        return NULL;
    const char *filter = wf_gpu_filter(settings, (unsigned)gpu);
    if (!filter)
        return wf_gpus_obstacle(&wf_cuda_ops, settings, text, size);
    snprintf(text, size, "excluded by %s", filter);
    return text;
}

static void add_choice(struct wf_explanation *explanation, wf_worker_t *worker,
                       const struct wf_explain_question *question)
{
    static const wf_transport_t cuda_copy = {.name = "cuda_copy"};
    char text[256];
    if (gpu_obstacle(&worker->context->settings, question->gpu, text, sizeof text)) {
        reject(explanation, &(wf_device_t){.transport = &cuda_copy}, text);
        return;
    }
    wf_peer_class_t peer = question->peer;
    wf_routes_t *routes = wf_cli_need(wf_routes_imagine(worker, peer));
    const wf_plan_t *plan = NULL;
    if (routes->count) {
        wf_way_t way =
            wf_routes_way(worker, routes, routes->routes[0], peer != WF_PEER_REMOTE, false);
        plan = wf_cli_need(wf_plan_for(worker, &way));
        explanation->main =
            lane_of(plan, (wf_lane_share_t){worker->lanes[way.main.lane].device, 1});
        if (question->gpu != WF_EXPLAIN_HOST_MEMORY)
            plan = plan_for_gpu(worker, plan, question, &routes);
    }
    for (const wf_operation_t *kind = wf_operations; plan && kind->name; kind++)
        add_operation(&explanation->operations[explanation->operation_count++], plan, kind);

    const wf_lane_t *lane = worker->lanes;
    wf_list_for_each (device, &worker->context->devices, wf_device_t, node) {
        const char *why = wf_device_is_usable(device) ? wf_routes_why_not(worker, routes, lane++)
                                                      : device->rejected;
        if (!plan || !carries_something(plan, device))
            reject(explanation, device, why ?: why_no_rail(&worker->context->settings));
    }
    wf_routes_free(routes);
}

static struct wf_explanation *allocate(const wf_list_t *devices)
{
    size_t size = sizeof(struct wf_explanation);
    wf_list_for_each (device, devices, wf_device_t, node)
        size += sizeof(struct wf_explain_rejection);
    return wf_cli_need(calloc(1, size));
}

static struct wf_explanation *explain_no_device(const wf_settings_t *settings)
{
    wf_list_t devices;
    wf_cli_check(wf_devices_discover(settings, &devices), "list the devices");
    struct wf_explanation *explanation = allocate(&devices);
    snprintf(explanation->title, sizeof explanation->title, "No device can be used");
    wf_list_for_each (device, &devices, wf_device_t, node)
        reject(explanation, device, device->rejected);
    wf_devices_release(&devices);
    return explanation;
}

struct wf_explanation *wf_explain(const wf_settings_t *settings,
                                  const struct wf_explain_question *question)
{
    wf_settings_t quiet = *settings;
    quiet.warn_unknown_devices = false;
    wf_context_t *context = create_context(&quiet);
    if (!context)
        return explain_no_device(settings);

    struct wf_explanation *explanation = allocate(&context->devices);
    write_title(explanation, context->topo, question);
    wf_worker_t *worker;
    wf_cli_check(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), "create a worker");
    if (question->gpu != WF_EXPLAIN_HOST_MEMORY)
        explanation->caveat = "This is for memory from cudaMalloc. What cannot be shared or "
                              "registered is staged.";
    add_choice(explanation, worker, question);
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    return explanation;
}
