/* The learning rate. It drops to a tenth at the start of each decay epoch, or else falls along half
 * a cosine; a linear warm-up multiplies either. */
#ifndef DC_ENGINE_SETUP_SCHEDULE_H
#define DC_ENGINE_SETUP_SCHEDULE_H

#include <math.h>
#include <stdint.h>

enum { DC_MAX_DECAYS = 16 };

typedef enum { DC_STEP_POLICY, DC_COSINE_POLICY } dc_rate_policy;

typedef struct {
    double rate;
    dc_rate_policy policy;
    int decay_epochs[DC_MAX_DECAYS], decay_count;
    double least;  /* the fraction of the rate that a cosine ends at */
    int64_t steps; /* of the run. A cosine stays at the top until they are known */
    int warmup_steps;
    double warmup_start; /* a fraction of the rate */
} dc_schedule_options;

static inline double dc_decayed_rate(const dc_schedule_options *s, int epoch, int64_t step) {
    double rate = s->rate;
    if (s->policy == DC_COSINE_POLICY) {
        double angle = s->steps ? M_PI * (double)step / (double)s->steps : 0;
        return rate * (s->least + (1 - s->least) * (1 + cos(angle)) / 2);
    }
    for (int i = 0; i < s->decay_count; i++)
        if (s->decay_epochs[i] <= epoch) rate *= 0.1;
    return rate;
}

/* Epochs count from 1, and steps from 0 over all epochs. */
static inline double dc_rate_at(const dc_schedule_options *s, int epoch, int64_t step) {
    double rate = dc_decayed_rate(s, epoch, step);
    if (step >= s->warmup_steps) return rate;
    return rate * (s->warmup_start + (1 - s->warmup_start) * (double)step / s->warmup_steps);
}

#endif
