#include "job.h"

#include <stdio.h>

#include "base/os/system.h"
#include "cli.h"

typedef struct {
    cli_bar bar;
    double start;
} testing;

static void draw(void *user, int done, int total) {
    testing *t = user;
    bool finished = done == total;
    if (!finished && !cli_bar_is_due(&t->bar)) return;
    double taken = dc_seconds() - t->start;
    cli_bar_draw(&t->bar, "", done, total, done / taken, finished ? "took" : "eta",
                 finished ? taken : taken * (total - done) / done);
}

void cli_test_split(const dc_setup *setup, const dc_dataset *set, dc_results *results) {
    bool leads = dc_rank(setup->ranks) == 0;
    if (leads) {
        printf("Testing %d images on ", set->image_count);
        cli_print_job(setup);
        printf("\n");
    }
    testing t = {.start = dc_seconds()};
    dc_test(setup, set, results, leads ? draw : NULL, &t);
    if (t.bar.on_screen) printf("\n");
}
