/* What libucc imports from libucs. */
#include "api/unavailable.h"

/* clang-format off */
#define WITH_STATUS(X) \
    X(ucs_config_clone_allow_list) X(ucs_config_clone_array) X(ucs_config_clone_int) \
    X(ucs_config_clone_log_comp) X(ucs_config_clone_string) X(ucs_config_clone_table) \
    X(ucs_config_clone_uint) X(ucs_config_clone_ulong) X(ucs_config_parser_fill_opts) \
    X(ucs_config_parser_set_value) X(ucs_mpool_hugetlb_malloc) X(ucs_mpool_init)

#define WITHOUT_STATUS(X) \
    X(ucs_config_doc_nop) X(ucs_config_help_allow_list) X(ucs_config_help_array) \
    X(ucs_config_help_bitmap) X(ucs_config_help_enum) X(ucs_config_help_generic) \
    X(ucs_config_help_table) X(ucs_config_parser_print_opts) X(ucs_config_parser_release_opts) \
    X(ucs_config_release_allow_list) X(ucs_config_release_array) X(ucs_config_release_nop) \
    X(ucs_config_release_string) X(ucs_config_release_table) X(ucs_config_sprintf_allow_list) \
    X(ucs_config_sprintf_array) X(ucs_config_sprintf_bitmap) X(ucs_config_sprintf_bool) \
    X(ucs_config_sprintf_enum) X(ucs_config_sprintf_memunits) X(ucs_config_sprintf_string) \
    X(ucs_config_sprintf_uint) X(ucs_config_sprintf_ulong) X(ucs_config_sprintf_ulunits) \
    X(ucs_config_sscanf_allow_list) X(ucs_config_sscanf_array) X(ucs_config_sscanf_bitmap) \
    X(ucs_config_sscanf_bool) X(ucs_config_sscanf_enum) X(ucs_config_sscanf_memunits) \
    X(ucs_config_sscanf_string) X(ucs_config_sscanf_table) X(ucs_config_sscanf_uint) \
    X(ucs_config_sscanf_ulong) X(ucs_config_sscanf_ulunits) X(ucs_get_system_id) \
    X(ucs_memunits_range_str) X(ucs_memunits_to_str) X(ucs_mpool_cleanup) X(ucs_mpool_get) \
    X(ucs_mpool_hugetlb_free) X(ucs_mpool_params_reset) X(ucs_mpool_put) \
    X(ucs_recursive_spinlock_destroy) X(ucs_spinlock_destroy)
/* clang-format on */

WITH_STATUS(WF_REFUSES)
WITHOUT_STATUS(WF_ABORTS)

/* Data that libucc's tables point to, and that only code which needs the above would read. The
 * sizes are UCX's. */
const void *ucs_config_array_string[8];
const void *void_class[5]; /* the root of UCX's classes, and its one import with no prefix */
