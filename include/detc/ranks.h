/* Running one program as several processes, called ranks, that each have a device.
 *
 * A call that is collective waits for the other ranks, so all must make the same ones in the same
 * order. Every function takes NULL for a process that is alone, which is rank 0 of 1. */
#ifndef DETC_RANKS_H
#define DETC_RANKS_H

#include <detc/tensor.h>

DC_BEGIN_C

typedef struct dc_ranks dc_ranks;

/* Is told, once and on any thread, that the job cannot go on: a rank has died or hung, or has an
 * error that keeps it from a sum. The message names that rank. The function must end the process,
 * as _exit(1) does, since a call that waits for that rank never returns. */
typedef void dc_alarm_fn(void *user, const char *message);

/* Collective. Under mpirun or srun, it joins the processes that they started. Otherwise this
 * process becomes rank 0 and forks `fork_count` - 1 more, in which the call returns too. They are
 * killed when the calling thread ends, so call it from the main one, before any other thread or GPU
 * is started. A rank counts as hung once it has kept the others waiting for `timeout` seconds.
 *
 * Borrows the context. The caller owns the result. That is NULL on failure, and also, without an
 * error, if the process is alone. */
DC_API dc_ranks *dc_ranks_new(dc_ctx *ctx, int fork_count, double timeout, dc_alarm_fn *alarm,
                              void *user);
/* Collective. Close the device first. Rank 0 waits until the processes that it forked have ended.
 * An error in the context raises the alarm, unless dc_ranks_agree has shared it. */
DC_API void dc_ranks_free(dc_ranks *ranks);

/* From 0, among all ranks. */
DC_API int dc_rank(const dc_ranks *ranks);
/* From 0, among those on this machine; so it is the usual choice of a GPU. */
DC_API int dc_local_rank(const dc_ranks *ranks);
DC_API int dc_rank_count(const dc_ranks *ranks);

/* Collective. Returns whether no rank has an error. Otherwise every context gets that of the lowest
 * rank, and the ranks can do nothing more together but be freed. */
DC_API bool dc_ranks_agree(dc_ctx *ctx, dc_ranks *ranks);

/* Makes the device one of the ranks' devices, which are all CPUs or all GPUs. Call it once, before
 * making anything with the device. The device borrows the ranks. */
DC_API dc_status dc_device_set_ranks(dc_device *device, dc_ranks *ranks);

/* The sum of an fp32 tensor over the ranks of the tape's device; x itself in a process that is
 * alone. Its gradient is summed over the ranks too. It is collective when it runs, and a plan that
 * holds it runs without a CUDA graph. An error that keeps a rank from it raises the alarm. */
DC_API dc_tensor *dc_sum_over_ranks(dc_tape *t, dc_tensor *x);

DC_END_C
#endif
