/* Writing a report's HTML. Every string from outside goes through dc_page_text. */
#ifndef DC_REPORT_PAGE_H
#define DC_REPORT_PAGE_H

#include "report/report.h"

typedef struct {
    dc_ctx *ctx;
    FILE *stream;
    const dc_report *report;
    const dc_analysis *analysis;
    const dc_dataset *set;
    dc_pool pool;
} dc_page;

DC_PRINTF(2) void dc_page_put(dc_page *page, const char *format, ...);
/* The text as valid UTF-8 that is safe in an element and in a quoted attribute. The page owns it.
 */
const char *dc_page_text(dc_page *page, const char *text);
const char *dc_page_class(dc_page *page, int label);
void dc_page_put_base64(dc_page *page, const uint8_t *bytes, size_t size);

typedef struct {
    char text[24];
} dc_page_number;
/* Three places, or a dash for DC_NO_SCORE. */
dc_page_number dc_page_score(double score);
/* Two places, or as many more as it has. */
dc_page_number dc_page_threshold(double threshold);

extern const char *const dc_outcome_names[DC_UNCOUNTED];
extern const char dc_page_style[];

/* The contents of the sections. */
void dc_page_put_training(dc_page *page);
void dc_page_put_classes(dc_page *page);
void dc_page_put_precision(dc_page *page);
void dc_page_put_confusion(dc_page *page);
void dc_page_put_gallery(dc_page *page);
void dc_page_put_label_errors(dc_page *page);

#endif
