#include <math.h>
#include <string.h>

#include "api/internal.h"
#include "base/os/file.h"
#include "engine/train/trainer.h"

dc_status dc_train(dc_ctx *ctx, const char *config, const char *const *overrides, int gpu,
                   const char *work_dir, int flags, dc_progress_fn *progress, void *user) {
    if (!ctx) return DC_ERR_USAGE;
    if (flags & ~DC_TRAIN_RESUME)
        dc_fail(ctx, DC_ERR_USAGE, "%s: version %s has no flags %#x", __func__, dc_version(),
                flags & ~DC_TRAIN_RESUME);
    if (!DC_GIVEN(ctx, config) || !DC_GIVEN(ctx, work_dir)) return dc_ctx_status(ctx);
    dc_guard *guard = dc_guard_new(ctx), *outer = dc_ctx_set_guard(ctx, guard);
    dc_device_scope scope = dc_device_scope_enter(gpu);
    dc_setup *setup;
    dc_setup_options options = dc_setup_options_of(config, overrides, gpu);
    if (dc_setup_new(ctx, &setup, &options) == DC_OK)
        dc_train_on(setup, &(dc_train_options){work_dir, flags & DC_TRAIN_RESUME, progress, user});
    dc_setup_free(setup);
    dc_device_scope_leave(scope);
    dc_guard_free(dc_ctx_set_guard(ctx, outer));
    return dc_ctx_status(ctx);
}

typedef struct {
    const char *name; /* NULL after the last */
    bool known;
    double value;
} number;

/* The whole loss, and then its terms. */
static number loss_at(const dc_loss_sums *sums, int index) {
    if (index > sums->count) return (number){0};
    if (index) return (number){sums->name[index - 1], true, sums->sum[index - 1] / sums->steps};
    double mean = 0;
    for (int i = 0; i < sums->count; i++) mean += sums->sum[i] / sums->steps;
    return (number){"loss", true, mean};
}

static number number_at(const dc_progress *p, int index) {
    if (!p || index < 0) return (number){0};
    bool stepped = p->images_per_s > 0, validated = p->event == DC_TRAIN_VALIDATED;
    const number numbers[] = {
        {"step", true, (double)p->step},
        {"steps", true, (double)p->steps},
        {"epoch", true, DC_MAX(p->epoch, 1)},
        {"epochs", true, p->setup->settings.epochs},
        {"lr", stepped, p->rate},
        {"images_per_second", stepped, p->images_per_s},
        {"seconds_left", stepped, p->seconds_left},
        {"mAP", validated, p->stats[DC_AP]},
        {"AP50", validated, p->stats[DC_AP50]},
        {"AP75", validated, p->stats[DC_AP75]},
        {"mask_mAP", validated && p->has_mask_stats, p->mask_stats[DC_AP]},
        {"mask_AP50", validated && p->has_mask_stats, p->mask_stats[DC_AP50]},
        {"mask_AP75", validated && p->has_mask_stats, p->mask_stats[DC_AP75]},
        {"best_mAP", p->best_epoch > 0, p->best_score},
        {"best_epoch", p->best_epoch > 0, p->best_epoch},
    };
    if (index < DC_COUNT(numbers)) return numbers[index];
    return p->event == DC_TRAIN_LOSSES ? loss_at(&p->losses, index - DC_COUNT(numbers))
                                       : (number){0};
}

const char *dc_progress_name(const dc_progress *progress, int index) {
    return number_at(progress, index).name;
}

double dc_progress_number(const dc_progress *progress, const char *name) {
    for (int i = 0; name; i++) {
        const number n = number_at(progress, i);
        if (!n.name) break;
        if (strcmp(name, n.name) == 0) return n.known ? n.value : NAN;
    }
    return NAN;
}

const char *dc_progress_checkpoint(const dc_progress *progress) {
    return progress ? progress->checkpoint : NULL;
}
