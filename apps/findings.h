/* What `detc detect` finds in one picture, and how it is printed and drawn. */
#ifndef DC_APPS_FINDINGS_H
#define DC_APPS_FINDINGS_H

#include <detc/detect.h>

#include "data/image/image.h"
#include "eval/results.h"

/* A zeroed value is empty. */
typedef struct {
    dc_results results; /* by descending score, and as a results file would hold them */
    int count;          /* how many of them are shown */
    int64_t *tracks;    /* one for each result, or NULL */
} cli_findings;

/* Shows what scores `least_shown`, and keeps what scores `least_kept` too. The context is the
 * predictor's. */
dc_status cli_find(dc_ctx *ctx, dc_predictor *predictor, const dc_image *image, double least_shown,
                   double least_kept, cli_findings *found);
void cli_findings_release(cli_findings *found);

dc_status cli_findings_draw(dc_ctx *ctx, const dc_detector *detector, const cli_findings *found,
                            dc_image *image);

/* Standard output, as a table or as one JSON array. */
typedef struct {
    const dc_detector *detector;
    bool json, has_frames, has_tracks;
    int file_width, class_width;
    int64_t objects;
} cli_rows;

/* Call it with every file's name before the rows begin. */
void cli_rows_make_room(cli_rows *rows, const char *file);
void cli_rows_begin(cli_rows *rows);
/* `frame` is -1 for an image. */
void cli_rows_print(cli_rows *rows, const char *file, int64_t frame, const cli_findings *found);
void cli_rows_end(const cli_rows *rows);

#endif
