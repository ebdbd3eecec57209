#include "base/text/json.h"
#include "base/utf8.h"
#include "data/audit/audit.h"

static const char *const fate_names[DC_BOX_FATES] = {"used", "repaired", "ignored", "dropped"};

static const char *severity_of(dc_finding_kind kind) {
    return kind < DC_FOUND_ERRORS ? "error" : "note";
}

/* Writes `before`, then text from the labels, and ends the line. */
static void print_line(FILE *out, const char *before, const char *text) {
    fputs(before, out);
    dc_utf8_print(out, text);
    fputc('\n', out);
}

static void print_kind(FILE *out, const dc_split *split, dc_split_role role, dc_finding_kind kind) {
    enum { MOST_SHOWN = 10 };
    const dc_finding_log *log = &split->log;
    size_t count = 0;
    for (size_t i = 0; i < log->count; i++) count += log->items[i].kind == kind;
    if (!count) return;
    fprintf(out, "%s: %s: %s: %zu\n", severity_of(kind), dc_split_names[role],
            dc_finding_kinds[kind].meaning, count);
    for (size_t i = 0, shown = 0; i < log->count && shown < MOST_SHOWN; i++) {
        if (log->items[i].kind != kind) continue;
        print_line(out, "    ", log->items[i].text);
        shown++;
    }
    if (count > MOST_SHOWN)
        fprintf(out, "    and %zu more, which --json lists\n", count - MOST_SHOWN);
}

static void print_counts(FILE *out, const dc_audit *audit) {
    fputs("split   images    boxes", out);
    for (int i = 0; i < DC_BOX_FATES; i++) fprintf(out, " %8s", fate_names[i]);
    fputs("  labels\n", out);
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        const dc_dataset *set = audit->splits->split[role].set;
        if (!set) continue;
        fprintf(out, "%-5s %8d %8d", dc_split_names[role], set->image_count, set->source_boxes);
        for (int i = 0; i < DC_BOX_FATES; i++) fprintf(out, " %8d", audit->surveys[role].fates[i]);
        print_line(out, "  ", set->source);
    }
}

static bool has_masks(const dc_splits *splits) {
    for (const dc_split *s = splits->split; s < splits->split + DC_SPLITS; s++)
        if (s->set && s->set->mask_count) return true;
    return false;
}

static void print_masks(FILE *out, const dc_audit *audit) {
    fputs("\nObjects by the form of their mask\nsplit polygons   pixels     none\n", out);
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        const dc_survey *survey = &audit->surveys[role];
        if (audit->splits->split[role].set)
            fprintf(out, "%-5s %8d %8d %8d\n", dc_split_names[role], survey->polygons,
                    survey->pixel_masks, survey->unmasked);
    }
}

static void print_classes(FILE *out, const dc_splits *splits) {
    fputs("\nBoxes by class, and the images that they are in\n", out);
    for (dc_split_role role = 0; role < DC_SPLITS; role++)
        if (splits->split[role].set) fprintf(out, "%8s %7s ", dc_split_names[role], "images");
    fputs(" class\n", out);
    for (const dc_shared_class *c = splits->classes; c < splits->classes + splits->class_count;
         c++) {
        for (dc_split_role role = 0; role < DC_SPLITS; role++)
            if (splits->split[role].set) fprintf(out, "%8d %7d ", c->boxes[role], c->images[role]);
        print_line(out, " ", c->name);
    }
}

static void print_sizes(FILE *out, const dc_audit *audit) {
    fprintf(out, "\nBox sizes (the root of the area) in images resized to fit %d x %d\n",
            audit->view.transform.long_side, audit->view.transform.short_side);
    fputs("split    least       5%   median      95%     most  no anchor fits\n", out);
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        const dc_survey *survey = &audit->surveys[role];
        if (!survey->targets) continue;
        fprintf(out, "%-5s", dc_split_names[role]);
        for (int i = 0; i < DC_SURVEY_QUANTILES; i++) fprintf(out, " %8.0f", survey->sizes[i]);
        fprintf(out, " %15d\n", survey->unfit);
    }
}

/* The errors come last of the findings, where a long list leaves them in sight. */
void dc_audit_print(FILE *out, const dc_audit *audit) {
    for (int i = 0; i < DC_FOUND_KINDS; i++)
        for (dc_split_role role = 0; role < DC_SPLITS; role++)
            print_kind(out, &audit->splits->split[role], role,
                       (i + DC_FOUND_ERRORS) % DC_FOUND_KINDS);
    if (audit->errors || audit->notes) fputc('\n', out);
    if (audit->splits->class_count) {
        print_counts(out, audit);
        if (has_masks(audit->splits)) print_masks(out, audit);
        print_classes(out, audit->splits);
        print_sizes(out, audit);
        fputc('\n', out);
    }
    fprintf(out, "Errors: %zu. Notes: %zu.\n", audit->errors, audit->notes);
}

/* Writes `before`, then a string. */
static void put(FILE *out, const char *before, const char *text) {
    fputs(before, out);
    dc_json_write_string(out, text);
}

static void put_survey(FILE *out, const dc_audit *audit, dc_split_role role) {
    const dc_splits *splits = audit->splits;
    const dc_dataset *set = splits->split[role].set;
    const dc_survey *survey = &audit->surveys[role];
    put(out, ", \"images_folder\": ", set->images_folder);
    fprintf(out, ", \"images\": %d,\n   \"boxes\": {\"total\": %d", set->image_count,
            set->source_boxes);
    for (int i = 0; i < DC_BOX_FATES; i++)
        fprintf(out, ", \"%s\": %d", fate_names[i], survey->fates[i]);
    fprintf(out, ", \"no_anchor\": %d},\n", survey->unfit);
    if (has_masks(splits))
        fprintf(out, "   \"masks\": {\"polygons\": %d, \"pixels\": %d, \"none\": %d},\n",
                survey->polygons, survey->pixel_masks, survey->unmasked);
    fputs("   \"size_percentiles\": {", out);
    for (int i = 0; i < DC_SURVEY_QUANTILES && survey->targets; i++)
        fprintf(out, "%s\"%d\": %.1f", i ? ", " : "", dc_survey_percents[i], survey->sizes[i]);
    fputs("},\n   \"classes\": [", out);
    for (int k = 0; k < splits->class_count; k++) {
        const dc_shared_class *c = &splits->classes[k];
        put(out, k ? ",\n    {\"name\": " : "\n    {\"name\": ", c->name);
        fprintf(out, ", \"boxes\": %d, \"images\": %d}", c->boxes[role], c->images[role]);
    }
    fputc(']', out);
}

static void put_findings(FILE *out, const dc_splits *splits) {
    const char *comma = "";
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        const dc_finding_log *log = &splits->split[role].log;
        for (size_t i = 0; i < log->count; i++, comma = ",") {
            const dc_finding *f = &log->items[i];
            fprintf(out, "%s\n  {\"split\": \"%s\", \"severity\": \"%s\", \"kind\": \"%s\"", comma,
                    dc_split_names[role], severity_of(f->kind), dc_finding_kinds[f->kind].name);
            put(out, ", \"file\": ", f->file);
            put(out, ", \"case\": ", f->text);
            put(out, ", \"meaning\": ", dc_finding_kinds[f->kind].meaning);
            fputc('}', out);
        }
    }
}

void dc_audit_print_json(FILE *out, const dc_audit *audit) {
    fprintf(out, "{\"errors\": %zu, \"notes\": %zu, \"img_scale\": [%d, %d],\n \"splits\": [",
            audit->errors, audit->notes, audit->view.transform.long_side,
            audit->view.transform.short_side);
    for (dc_split_role role = 0; role < DC_SPLITS; role++) {
        const dc_split *split = &audit->splits->split[role];
        if (!split->labels) continue;
        fprintf(out, "%s\n  {\"name\": \"%s\"", role == DC_TRAIN_SPLIT ? "" : ",",
                dc_split_names[role]);
        put(out, ", \"labels\": ", split->labels);
        if (split->set) put_survey(out, audit, role);
        fputc('}', out);
    }
    fputs("],\n \"problems\": [", out);
    put_findings(out, audit->splits);
    fputs("]}\n", out);
}
