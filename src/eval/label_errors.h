/* Labels that are likely to be wrong, since a detector firmly disagrees with them.
 * docs/report.md has the rules. */
#ifndef DC_EVAL_LABEL_ERRORS_H
#define DC_EVAL_LABEL_ERRORS_H

#include "eval/results.h"

typedef enum {
    DC_LABEL_MISSING,
    DC_LABEL_WRONG_CLASS,
    DC_LABEL_MISPLACED,
    DC_LABEL_SPURIOUS,
    DC_LABEL_ERROR_KINDS
} dc_label_error_kind;

typedef struct {
    dc_label_error_kind kind;
    double suspicion; /* up to 1 */
    int image;
    const dc_object *object; /* NULL if it is missing */
    const dc_result *result; /* that disagrees; NULL if the label is spurious */
} dc_label_error;

/* The most suspect come first. They point into the results and the data set. */
typedef struct {
    dc_label_error *items; /* for free() */
    size_t count, capacity;
} dc_label_errors;

/* Fills the empty `errors`. They depend on no threshold. */
dc_status dc_find_label_errors(dc_ctx *ctx, dc_label_errors *errors, const dc_results *results,
                               const dc_dataset *set);

#endif
