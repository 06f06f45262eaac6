/* The protocols for a worker that is profiled: the same, with each step in a scope. */
#ifndef WF_PROTO_PROFILED_H
#define WF_PROTO_PROFILED_H

#include "proto/engine.h"

const wf_engine_t *wf_profiled_engine(void);

#endif
