/* What is wrong with a data set. Normally each kind of repair gives one note, and the first error
 * ends the work. With a log, every case goes there instead, and work goes on past the errors. */
#ifndef DC_DATA_DATASET_FINDINGS_H
#define DC_DATA_DATASET_FINDINGS_H

#include "base/context.h"
#include "base/pool.h"

/* Counts one kind of repair, so that thousands of them make a single note. */

typedef struct {
    int count;
    char first[512];
} dc_tally;

/* The format describes this case, and is used only if it is the first. */
DC_PRINTF(2) void dc_tally_add(dc_tally *tally, const char *format, ...);
/* Notes "SOURCE: WHAT: COUNT (first: CASE)", unless the count is 0 or there is an error. */
void dc_tally_note(dc_ctx *ctx, const dc_tally *tally, const char *source, const char *what);

typedef enum {
    DC_FOUND_BAD_LABELS,
    DC_FOUND_BAD_OBJECT,
    DC_FOUND_UNKNOWN_CLASS,
    DC_FOUND_MISSING_IMAGE,
    DC_FOUND_BAD_IMAGE,
    DC_FOUND_ERRORS, /* the kinds above stop training */
    DC_FOUND_SKIPPED_IMAGE = DC_FOUND_ERRORS,
    DC_FOUND_UNUSED_LABELS,
    DC_FOUND_UNLISTED_XML,
    DC_FOUND_OTHER_SET,
    DC_FOUND_STRAY_XML,
    DC_FOUND_UNLISTED_LABELS,
    DC_FOUND_OTHER_SPLIT,
    DC_FOUND_STRAY_LABELS,
    DC_FOUND_BACKGROUND,
    DC_FOUND_BARE_IMAGE,
    DC_FOUND_RIVAL_LABELS,
    DC_FOUND_NO_NAMES,
    DC_FOUND_OTHER_FOLDER,
    DC_FOUND_UNLABELLED,
    DC_FOUND_NO_LABELS,
    DC_FOUND_REPEATED_IMAGE,
    DC_FOUND_NO_SIZE,
    DC_FOUND_WRONG_SIZE,
    DC_FOUND_MOVED,
    DC_FOUND_MOVED_PATH,
    DC_FOUND_TURNED,
    DC_FOUND_UNTURNED,
    DC_FOUND_UNSURE_TURN,
    DC_FOUND_DIM,
    DC_FOUND_SMALL_IMAGE,
    DC_FOUND_EMPTY_IMAGE,
    DC_FOUND_SHARED_IMAGE,
    DC_FOUND_RESPELT,
    DC_FOUND_ALIKE_CLASSES,
    DC_FOUND_EXCLUDED,
    DC_FOUND_UNTRAINED_CLASS,
    DC_FOUND_UNREAD,
    DC_FOUND_ODD_VALUE,
    DC_FOUND_MISPLACED_BOX,
    DC_FOUND_UNUSED_SHAPE,
    DC_FOUND_GROUPED,
    DC_FOUND_ROTATED,
    DC_FOUND_SWAPPED,
    DC_FOUND_FLAT,
    DC_FOUND_NOT_FINITE,
    DC_FOUND_FAR_BOX,
    DC_FOUND_NO_IMAGE,
    DC_FOUND_NO_CATEGORY,
    DC_FOUND_THIN,
    DC_FOUND_OUTSIDE,
    DC_FOUND_CLIPPED,
    DC_FOUND_REPEATED_BOX,
    DC_FOUND_NO_ANCHOR,
    DC_FOUND_ZERO_ID,
    DC_FOUND_REPEATED_ID,
    DC_FOUND_NO_MASK,
    DC_FOUND_BAD_MASK,
    DC_FOUND_SHORT_POLYGON,
    DC_FOUND_EMPTY_MASK,
    DC_FOUND_STRAY_MASK,
    DC_FOUND_LOOSE_MASK,
    DC_FOUND_KINDS
} dc_finding_kind;

typedef struct {
    const char *name;    /* in JSON, so it must not change */
    const char *meaning; /* in the plural, with what is done about it */
} dc_finding_words;
extern const dc_finding_words dc_finding_kinds[DC_FOUND_KINDS];

typedef struct {
    dc_finding_kind kind;
    const char *file; /* the one to look at */
    const char *text; /* names the case */
} dc_finding;

/* A zeroed log is empty. */
typedef struct {
    dc_finding *items;
    size_t count, capacity;
    dc_pool pool;
} dc_finding_log;

void dc_finding_log_release(dc_finding_log *log);

/* Those of one pass over a source. */
typedef struct {
    dc_ctx *ctx;
    const char *source;
    dc_finding_log *log; /* or NULL */
    dc_tally tallies[DC_FOUND_KINDS];
} dc_findings;

DC_PRINTF(4)
void dc_found(dc_findings *f, dc_finding_kind kind, const char *file, const char *format, ...);
/* Moves an error in a file from the context to the log, if there is a log. True if there was an
 * error, moved or not, so that the caller drops what it was reading. */
bool dc_found_error(dc_findings *f, dc_finding_kind kind, const char *file);
/* Ends the pass: without a log, one note for each kind found. */
void dc_findings_note(const dc_findings *f);

#endif
