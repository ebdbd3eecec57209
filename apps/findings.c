#include "findings.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/internal.h"
#include "base/text/json.h"
#include "base/utf8.h"
#include "lettering.h"

enum { WIDEST_COLUMN = 60 };

dc_status cli_find(dc_ctx *ctx, dc_predictor *predictor, const dc_image *image, double least_shown,
                   double least_kept, cli_findings *found) {
    cli_findings_release(found);
    dc_predict_in(predictor, image);
    dc_predictions all = dc_found_predictions(predictor, 0);
    /* Masks take time, so those that surely fall short are not made. */
    int32_t shown = all.capacity;
    while (shown && all.score[shown - 1] < least_shown - 1e-6) shown--;
    all.count = &shown;
    dc_results *results = &found->results;
    dc_predictions_append(ctx, results, all, &(int){0});
    for (int i = shown; i < all.capacity && all.score[i] >= least_kept; i++) {
        const float *b = all.xyxy + 4 * i, xywh[] = {b[0], b[1], b[2] - b[0], b[3] - b[1]};
        dc_results_add(ctx, results, 0, all.label[i], xywh, all.score[i]);
    }
    while (found->count < (int)results->count && results->items[found->count].score >= least_shown)
        found->count++;
    return dc_ctx_status(ctx);
}

void cli_findings_release(cli_findings *found) {
    dc_results_release(&found->results);
    free(found->tracks);
    *found = (cli_findings){0};
}

/* The best lies on top. */
dc_status cli_findings_draw(dc_ctx *ctx, const dc_detector *detector, const cli_findings *found,
                            dc_image *image) {
    dc_drawn_box *boxes = dc_alloc(ctx, found->count, sizeof *boxes);
    if (!boxes) return dc_ctx_status(ctx);
    dc_mask mask = {0};
    for (int i = found->count - 1; i >= 0; i--) {
        const dc_result *r = &found->results.items[i];
        const char *name = dc_detector_class_name(detector, r->label);
        boxes[i] =
            (dc_drawn_box){r->x,     r->y, r->w,     r->h,
                           r->label, name, r->score, .track = found->tracks ? found->tracks[i] : 0};
        if (dc_result_has_mask(r) && dc_result_mask(ctx, &found->results, r, &mask) == DC_OK)
            dc_draw_mask(image, &mask, dc_colour_number(&boxes[i]));
    }
    cli_draw_boxes(image, boxes, found->count);
    dc_mask_release(&mask);
    free(boxes);
    return dc_ctx_status(ctx);
}

static int characters_in(const char *text) {
    int count = 0;
    for (; *text; count++) dc_utf8_next(&text);
    return count;
}

static void widen(int *width, const char *text) {
    *width = DC_MIN(DC_MAX(*width, characters_in(text)), WIDEST_COLUMN);
}

static void print_cell(const char *text, int width) {
    dc_utf8_print(stdout, text);
    printf("%*s", DC_MAX(width - characters_in(text), 0) + 2, "");
}

void cli_rows_make_room(cli_rows *rows, const char *file) {
    widen(&rows->file_width, file);
}

void cli_rows_begin(cli_rows *rows) {
    if (rows->json) {
        putchar('[');
        return;
    }
    widen(&rows->file_width, "file");
    widen(&rows->class_width, "label");
    for (int i = 0; i < dc_detector_class_count(rows->detector); i++)
        widen(&rows->class_width, dc_detector_class_name(rows->detector, i));
    print_cell("file", rows->file_width);
    if (rows->has_frames) printf("%6s  ", "frame");
    if (rows->has_tracks) printf("%6s  ", "track");
    print_cell("label", rows->class_width);
    printf("%5s %8s %8s %8s %8s\n", "score", "x", "y", "w", "h");
}

static void print_number(int64_t number) {
    if (number < 0)
        printf("%6s  ", "-");
    else
        printf("%6" PRId64 "  ", number);
}

static void print_place(const cli_rows *rows, const char *file, int64_t frame, int64_t track) {
    print_cell(file, rows->file_width);
    if (rows->has_frames) print_number(frame);
    if (rows->has_tracks) print_number(track);
}

/* No box is empty, so a sliver must not round to 0.0. */
static void print_side(double side) {
    printf(side < 0.1 ? " %8.1g" : " %8.1f", side);
}

static void print_table(const cli_rows *rows, const char *file, int64_t frame,
                        const cli_findings *found) {
    for (int i = 0; i < found->count; i++) {
        const dc_result *r = &found->results.items[i];
        print_place(rows, file, frame, found->tracks ? found->tracks[i] : -1);
        print_cell(dc_detector_class_name(rows->detector, r->label), rows->class_width);
        printf("%5.3f %8.1f %8.1f", r->score, r->x, r->y);
        print_side(r->w);
        print_side(r->h);
        putchar('\n');
    }
    if (found->count) return;
    print_place(rows, file, frame, -1);
    puts("-");
}

static void print_json(const cli_rows *rows, const char *file, int64_t frame,
                       const cli_findings *found) {
    for (int i = 0; i < found->count; i++) {
        const dc_result *r = &found->results.items[i];
        printf("%s\n {\"file\": ", rows->objects || i ? "," : "");
        dc_json_write_string(stdout, file);
        if (frame >= 0) printf(", \"frame\": %" PRId64, frame);
        if (found->tracks) printf(", \"track\": %" PRId64, found->tracks[i]);
        printf(", \"label\": ");
        dc_json_write_string(stdout, dc_detector_class_name(rows->detector, r->label));
        printf(", \"score\": %.9g, \"bbox\": [%.9g, %.9g, %.9g, %.9g]", r->score, r->x, r->y, r->w,
               r->h);
        if (dc_result_has_mask(r)) {
            printf(", \"segmentation\": ");
            dc_result_write_mask(stdout, &found->results, r);
        }
        putchar('}');
    }
}

void cli_rows_print(cli_rows *rows, const char *file, int64_t frame, const cli_findings *found) {
    (rows->json ? print_json : print_table)(rows, file, frame, found);
    rows->objects += found->count;
}

void cli_rows_end(const cli_rows *rows) {
    if (rows->json) puts(rows->objects ? "\n]" : "]");
}
