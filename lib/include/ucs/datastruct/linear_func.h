#ifndef UCS_LINEAR_FUNC_H
#define UCS_LINEAR_FUNC_H

/* The line c + m * x. */
typedef struct {
    double c;
    double m;
} ucs_linear_func_t;

#endif
