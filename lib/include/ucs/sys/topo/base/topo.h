/* The number of a device on the machine's buses. */
#ifndef UCS_TOPO_H
#define UCS_TOPO_H

#include <stdint.h>

#define UCS_SYS_DEVICE_ID_UNKNOWN UINT8_MAX

typedef uint8_t ucs_sys_device_t;

#endif
