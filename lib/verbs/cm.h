/*
 * One question and its answer, sent to a socket address through librdmacm, which is bound at run
 * time. They travel as the private data of a lookup (RDMA_PS_UDP), which has room for 180 bytes
 * where a connection has 56, and needs no queue pair.
 *
 * Each identifier has a channel of its own, so it can be watched, moved and closed like a socket.
 */
#ifndef WF_VERBS_CM_H
#define WF_VERBS_CM_H

#include "base/compiler.h"

#include <sys/socket.h>

struct rdma_cm_id;

enum {
    WF_CM_QUESTION_SIZE = 180,
    WF_CM_PORT_NAME_SIZE = 64 + sizeof ":255",
};

typedef struct {
    int fd; /* of the channel */
    struct sockaddr_storage local, remote;
} wf_cm_ends_t;

typedef enum {
    WF_CM_WAITING,
    WF_CM_ROUTED, /* the identifier knows its port and addresses: ask now */
    WF_CM_ANSWERED,
    WF_CM_FAILED, /* see errno */
} wf_cm_step_t;

/* These two return NULL, with errno set, on failure. `local` may be NULL. */
struct rdma_cm_id *wf_cm_listen(const struct sockaddr *address);
struct rdma_cm_id *wf_cm_dial(const struct sockaddr *local, const struct sockaddr *remote);
void wf_cm_close(struct rdma_cm_id *id);

wf_cm_ends_t wf_cm_ends(const struct rdma_cm_id *id);

/* Such as "mlx5_0:1", once the identifier is routed. */
void wf_cm_name_port(const struct rdma_cm_id *id, char name[WF_CM_PORT_NAME_SIZE]);

/* For a listener whose channel is readable. NULL if that was no question. */
struct rdma_cm_id *wf_cm_take_question(struct rdma_cm_id *listener,
                                       char question[WF_CM_QUESTION_SIZE]);
void wf_cm_answer(struct rdma_cm_id *id, char answer);

/* For a caller whose channel is readable. */
wf_cm_step_t wf_cm_advance(struct rdma_cm_id *id, char *answer);
bool wf_cm_ask(struct rdma_cm_id *id, const char question[WF_CM_QUESTION_SIZE]);

#endif
