/* For a build without verbs: there is never an identifier, so nothing is ever done with one. */
#include "verbs/cm.h"

#include <errno.h>
#include <stdlib.h>

struct rdma_cm_id *wf_cm_listen(const struct sockaddr *address)
{
    return wf_cm_dial(address, NULL);
}

struct rdma_cm_id *wf_cm_dial(const struct sockaddr *local, const struct sockaddr *remote)
{
    (void)local;
    (void)remote;
    errno = ENODEV;
    return NULL;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

void wf_cm_close(struct rdma_cm_id *id)
{
    abort();
}

wf_cm_ends_t wf_cm_ends(const struct rdma_cm_id *id)
{
    abort();
}

void wf_cm_name_port(const struct rdma_cm_id *id, char name[WF_CM_PORT_NAME_SIZE])
{
    abort();
}

struct rdma_cm_id *wf_cm_take_question(struct rdma_cm_id *listener,
                                       char question[WF_CM_QUESTION_SIZE])
{
    abort();
}

void wf_cm_answer(struct rdma_cm_id *id, char answer)
{
    abort();
}

wf_cm_step_t wf_cm_advance(struct rdma_cm_id *id, char *answer)
{
    abort();
}

bool wf_cm_ask(struct rdma_cm_id *id, const char question[WF_CM_QUESTION_SIZE])
{
    abort();
}
