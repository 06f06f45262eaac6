/* What a build without cuda.h has in place of lib/memory/cuda. */
#define wf_cuda_ops absent_cuda_ops
#include "memory/cuda/absent.c" // NOLINT(bugprone-suspicious-include)
