#include "data/audit/audit.h"

#include <math.h>
#include <stdlib.h>

const int dc_survey_percents[DC_SURVEY_QUANTILES] = {0, 5, 50, 95, 100};

static double best_iou(const dc_view *view, double width, double height) {
    double best = 0;
    for (int r = 0; r < view->ratio_count; r++) {
        double stretch = sqrt((double)view->ratios[r]);
        for (int i = 0; i < view->stride_count * view->scale_count; i++) {
            int stride = view->strides[i / view->scale_count];
            double side = (double)view->scales[i % view->scale_count] * stride;
            double shared = fmin(width, side / stretch) * fmin(height, side * stretch);
            best = fmax(best, shared / (width * height + side * side - shared));
        }
    }
    return best;
}

static void survey_image(dc_survey *survey, double *sizes, const dc_dataset *set,
                         const dc_dataset_image *image, const dc_view *view,
                         dc_findings *findings) {
    const bool tiled = dc_has_tiles(&view->tiling);
    dc_geometry geometry =
        dc_transform_geometry(&view->transform, dc_tile_side(&view->tiling, 0, image->width),
                              dc_tile_side(&view->tiling, 1, image->height), 0);
    int first = survey->targets;
    for (int i = 0; i < image->object_count; i++) {
        const dc_object *o = &set->objects[image->first_object + i];
        dc_box_fate fate = dc_fate_of(image, o);
        survey->fates[fate]++;
        if (o->mask)
            ++*(set->masks[o->mask - 1].width ? &survey->pixel_masks : &survey->polygons);
        else
            survey->unmasked++;
        if (fate > DC_BOX_REPAIRED) continue;
        float box[4];
        dc_transform_object(&geometry, tiled ? &(dc_object){.w = o->w, .h = o->h} : o, box);
        double width = box[2] - box[0], height = box[3] - box[1];
        sizes[survey->targets++] = sqrt(width * height);
        survey->tiny += width * height < DC_TINY_SIDE * DC_TINY_SIDE;
        if (best_iou(view, width, height) >= view->least_iou) continue;
        survey->unfit++;
        char size[64];
        snprintf(size, sizeof size, ", %.0f x %.0f once resized", width, height);
        dc_found_object(findings, DC_FOUND_NO_ANCHOR, set, image, o, size);
    }
    survey->most_in_an_image = DC_MAX(survey->most_in_an_image, survey->targets - first);
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

dc_survey dc_survey_boxes(dc_ctx *ctx, const dc_dataset *set, const dc_view *view,
                          dc_finding_log *log) {
    dc_survey survey = {.fates[DC_BOX_DROPPED] = set->source_boxes - set->object_count};
    double *sizes = dc_alloc(ctx, set->object_count, sizeof *sizes);
    if (!sizes) return survey;
    dc_findings findings = {.ctx = ctx, .log = log};
    for (int i = 0; i < set->image_count; i++)
        survey_image(&survey, sizes, set, &set->images[i], view, &findings);
    qsort(sizes, survey.targets, sizeof *sizes, ascending);
    for (int i = 0; i < DC_SURVEY_QUANTILES && survey.targets; i++)
        survey.sizes[i] = sizes[((int64_t)(survey.targets - 1) * dc_survey_percents[i] + 50) / 100];
    free(sizes);
    return survey;
}
