/* An endpoint's life: its turn in progress, its failure, and its end. */
#include "core/ep.h"

#include "base/log.h"
#include "core/connect.h"
#include "core/failover.h"
#include "core/progress.h"
#include "core/rail.h"
#include "core/sockaddr.h"

#include <stdlib.h>

wf_ep_t *wf_ep_allocate(wf_worker_t *worker)
{
    wf_ep_t *ep = calloc(1, worker->engine->ep_size);
    if (!ep)
        return NULL;
    ep->worker = worker;
    wf_list_t *lists[] = {&ep->busy,    &ep->control,   &ep->in_link,
                          &ep->flushed, &ep->unflushed, &ep->used};
    for (size_t i = 0; i < WF_COUNT(lists); i++)
        wf_list_init(lists[i]);
    for (int queue = 0; queue < WF_QUEUES; queue++)
        wf_list_init(&ep->queues[queue]);
    wf_list_append(&worker->eps, &ep->node);
    worker->ep_count++;
    worker->engine->ep_init(ep);
    return ep;
}

void wf_ep_take_params(wf_ep_t *ep, const ucp_ep_params_t *params)
{
    uint64_t given = params->field_mask;
    if (given & UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE)
        ep->reports_errors = params->err_mode != UCP_ERR_HANDLING_MODE_NONE;
    if (given & UCP_EP_PARAM_FIELD_ERR_HANDLER) {
        ep->error_handler = params->err_handler.cb;
        ep->user_data = params->err_handler.arg;
        /* An accept handler's endpoint has no way to choose a mode. */
        ep->reports_errors |= !!ep->contact;
    }
    if (given & UCP_EP_PARAM_FIELD_USER_DATA)
        ep->user_data = params->user_data;
    if ((given & UCP_EP_PARAM_FIELD_NAME) && params->name) {
        free(ep->name);
        ep->name = strndup(params->name, UCP_ENTITY_NAME_MAX - 1);
    }
}

void wf_ep_claim(wf_ep_t *ep, const ucp_ep_params_t *params)
{
    ep->held = ep->claimed = true;
    wf_ep_take_params(ep, params);
    if (ep->status != UCS_OK) {
        ep->failure_known = false;
        wf_ep_schedule(ep);
    }
}

static void close_one_link(wf_link_t **link)
{
    if (*link)
        (*link)->ops->close(*link);
    *link = NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): a rail has no rails
void wf_ep_close_link(wf_ep_t *ep)
{
    ep->worker->engine->ep_unlinking(ep);
    close_one_link(&ep->link);
    close_one_link(&ep->stale_link);
    wf_ep_update_gate(ep);
    if (ep->status == UCS_OK)
        return;
    wf_rail_leave_parent(ep);
    wf_rails_close(ep);
    if (ep->contact)
        wf_contact_hang_up(ep->contact, &ep->worker->owner.events);
}

static void destroy(wf_ep_t *ep)
{
    wf_worker_t *worker = ep->worker;
    if (ep->status == UCS_OK)
        ep->status = UCS_ERR_CANCELED;
    wf_ep_close_link(ep);
    worker->engine->ep_cleanup(ep);
    if (ep->contact)
        wf_contact_destroy(ep->contact, &worker->owner.events);
    if (ep->paired)
        wf_index_remove(&worker->pairs, &ep->keyed);
    wf_list_remove(&ep->busy);
    wf_list_remove(&ep->used);
    wf_list_remove(&ep->node);
    worker->ep_count--;
    wf_routes_free(ep->routes);
    wf_failover_free(ep);
    free(ep->name);
    free(ep->failure);
    free(ep);
}

void wf_ep_abandon(wf_ep_t *ep)
{
    ep->status = UCS_ERR_CANCELED;
    wf_ep_close_link(ep);
    wf_ep_purge(ep, false);
    destroy(ep);
}

void wf_ep_release(wf_ep_t *ep)
{
    ep->held = ep->reports_errors = false;
    wf_ep_schedule(ep);
}

void wf_ep_fail(wf_ep_t *ep, ucs_status_t status, const char *why)
{
    if (ep->status != UCS_OK)
        return;
    ep->status = status;
    ep->failure = why ? strdup(why) : NULL;
    wf_progress_set_screening(ep->worker, true);
    wf_ep_update_gate(ep);
    wf_ep_schedule(ep);
}

/* Whether sends that had completed at the peer may never come. */
static bool is_cut_short(const wf_ep_t *ep)
{
    if (!ep->link || ep->failover || ep->peer_released)
        return false;
    return ep->status == UCS_ERR_CONNECTION_RESET ? ep->was_reset
                                                  : ep->status == UCS_ERR_ENDPOINT_TIMEOUT;
}

/* A peer that leaves with nothing outstanding is no error, and a handler is there to hear of one.
 */
static void log_failure(const wf_ep_t *ep)
{
    bool harmless = !wf_ep_has_requests(ep) && !is_cut_short(ep) &&
                    (ep->status == UCS_ERR_CONNECTION_RESET || !ep->held);
    bool handled = (ep->reports_errors && ep->error_handler) || ep->role != WF_EP_MAIN;
    if (ep->failure)
        wf_log(harmless || handled ? UCS_LOG_LEVEL_DIAG : UCS_LOG_LEVEL_ERROR,
               "lost peer %s over %s: %s", ep->peer_name[0] ? ep->peer_name : "(unnamed)",
               ep->lane ? ep->lane->device->transport->name : "its connection", ep->failure);
}

/* A peer's last answer and its leaving can come in one round. What it has had is not lost. */
static unsigned complete_delivered(wf_ep_t *ep)
{
    unsigned count = 0;
    if (ep->status == UCS_ERR_CONNECTION_RESET && ep->link) {
        count = wf_ep_run_in_link(ep);
        ep->worker->engine->ep_progress(ep, &count);
    }
    return count;
}

static unsigned handle_failure(wf_ep_t *ep)
{
    unsigned count = complete_delivered(ep);
    bool news = !ep->failure_known;
    /* If a callback below claims the endpoint, its user hears on the next turn. */
    bool tells = news && ep->reports_errors;
    ep->failure_known = true;
    if (news)
        log_failure(ep);
    ep->lost_work |=
        wf_ep_has_requests(ep) || wf_ep_awaits_ticket(ep) || (ep->was_reset && is_cut_short(ep));
    wf_ep_close_link(ep);
    count += wf_ep_purge(ep, true);
    ep->worker->engine->ep_failed(ep);
    if (tells && ep->reports_errors && ep->error_handler)
        ep->error_handler(ep->user_data, ep, ep->status);
    return count + news;
}

static bool is_finished(const wf_ep_t *ep)
{
    if (ep->held || wf_ep_has_requests(ep) ||
        (!ep->contact && ep->worker->engine->ep_is_needed(ep)))
        return false;
    return !ep->link || ((ep->peer_released || ep->contact) && wf_list_is_empty(&ep->control) &&
                         ep->link->done == ep->link->posted);
}

unsigned wf_ep_progress(wf_ep_t *ep)
{
    unsigned count = 0;
    bool again = false;
    close_one_link(&ep->stale_link);
    if (ep->routes)
        count += wf_ep_progress_connection(ep);
    if (ep->failover && ep->status == UCS_OK)
        again = wf_failover_progress(ep);
    if (ep->status == UCS_OK) {
        again |= wf_ep_run_queues(ep, &count);
        again |= ep->worker->engine->ep_progress(ep, &count);
        again |=
            ep->link && (!ep->link->ready || (!ep->held && ep->link->done != ep->link->posted));
    }
    if (ep->status != UCS_OK) {
        count += handle_failure(ep);
        again = false;
    }

    if (is_finished(ep) && wf_ep_remember_pair(ep)) {
        destroy(ep);
    } else if (again) {
        wf_list_enlist(&ep->worker->busy, &ep->busy);
    }
    return count;
}
