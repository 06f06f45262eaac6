#include "tools/watch/mpi.h"

#include <string.h>

typedef struct {
    unsigned shift, bits;
} field_t;

static const struct {
    const char *name;
    const char *libraries[2];
    field_t context, source, tag;
} mpis[] = {
    [WF_MPI_OPEN_MPI] = {"Open MPI", {"libopen-pal.", "libmpi.so.40"}, {0, 20}, {20, 20}, {40, 24}},
    [WF_MPI_MPICH] = {"MPICH", {"libmpich.", "libmpi.so.12"}, {48, 16}, {32, 16}, {0, 32}},
};

wf_mpi_t wf_mpi_of_library(const char *name)
{
    for (wf_mpi_t mpi = WF_MPI_OPEN_MPI; mpi < WF_COUNT(mpis); mpi++) {
        for (size_t i = 0; i < WF_COUNT(mpis[mpi].libraries); i++) {
            if (strncmp(name, mpis[mpi].libraries[i], strlen(mpis[mpi].libraries[i])) == 0)
                return mpi;
        }
    }
    return WF_MPI_NONE;
}

const char *wf_mpi_name(wf_mpi_t mpi)
{
    return mpis[mpi].name;
}

static int64_t extract(uint64_t word, field_t field)
{
    return (int64_t)(word >> field.shift & ((UINT64_C(1) << field.bits) - 1));
}

wf_mpi_envelope_t wf_mpi_decode(wf_mpi_t mpi, uint64_t tag, uint64_t mask)
{
    /* Collectives have negative tags. A wildcard may keep a field's high bits, but not its lowest.
     */
    int64_t sign = INT64_C(1) << (mpis[mpi].tag.bits - 1);
    return (wf_mpi_envelope_t){.context = (int)extract(tag, mpis[mpi].context),
                               .source = (int)extract(tag, mpis[mpi].source),
                               .tag = (int)((extract(tag, mpis[mpi].tag) ^ sign) - sign),
                               .any_source = !(extract(mask, mpis[mpi].source) & 1),
                               .any_tag = !(extract(mask, mpis[mpi].tag) & 1)};
}
