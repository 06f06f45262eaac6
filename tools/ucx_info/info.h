/* ucx_info: what main.c parses, and the reports that the other files print from it. */
#ifndef WF_TOOLS_UCX_INFO_INFO_H
#define WF_TOOLS_UCX_INFO_INFO_H

#include "tools/common/check.h"

enum wf_info_peer {
    WF_PEER_SELF,
    WF_PEER_INTRA_NODE,
    WF_PEER_INTER_NODE
};

/* The UCP objects to make and describe. */
struct wf_info_objects {
    bool context;
    bool worker;
    bool endpoint;
    const char *memory; /* "SIZE[,TYPE]", or NULL */
    bool handle_errors;
    enum wf_info_peer peer;
    ucp_params_t params;
};

void wf_info_print_version(void);
void wf_info_print_build(void);

/* Only the settings whose names contain `filter`, unless that is NULL. */
void wf_info_print_settings(const ucp_config_t *config, ucs_config_print_flags_t flags,
                            const char *filter);

/* Only the resources of `transport`, unless that is NULL. */
void wf_info_print_uct(const char *transport);

void wf_info_print_objects(const ucp_config_t *config, const struct wf_info_objects *objects);

#endif
