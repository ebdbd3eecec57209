/* A user's program of several ranks, for cli/test_public_ranks.sh.
 * usage: ranks_job cpu|GPU COUNT TIMEOUT sum|die|exit|hang|fail|fail_in_plan|fail_late|agree */
#include <detc/detc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void end_job(void *user, const char *message) {
    fprintf(stderr, "%s: %s\n", (const char *)user, message);
    _exit(3);
}

/* NCCL refuses two ranks on one GPU, unless it takes them for two machines. */
static void pose_as_a_machine(int rank) {
    char name[32];
    snprintf(name, sizeof name, "rank-%d", rank);
    setenv("NCCL_HOSTID", name, 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 0);
    setenv("NCCL_IB_DISABLE", "1", 0);
}

static void go_wrong(dc_device *device) {
    dc_tape *t = dc_tape_new(device);
    dc_tensor_new(t, DC_SHAPE(0), NULL);
    dc_tape_free(t);
}

typedef struct {
    dc_tensor *x, *sum, *grad;
} step;

/* Rank r has x = (r + 1) [1, 10], and weighs the sum by r + 1 in its loss. */
static step record(dc_tape *t, int rank) {
    const float weight = (float)rank + 1, values[] = {weight, 10 * weight};
    step s = {.x = dc_require_grad(t, dc_tensor_new(t, DC_SHAPE(2), values))};
    s.sum = dc_keep(dc_sum_over_ranks(t, s.x));
    dc_backward(t, dc_mul(t, s.sum, dc_constant(t, weight)));
    s.grad = dc_keep(dc_grad(s.x));
    return s;
}

static void print(dc_tape *t, const char *way, int rank, step s) {
    float x[2], sum[2], grad[2];
    if (dc_read(t, s.x, x) || dc_read(t, s.sum, sum) || dc_read(t, s.grad, grad)) return;
    printf("%s %d: x %g %g, sum %g %g, gradient %g %g\n", way, rank, x[0], x[1], sum[0], sum[1],
           grad[0], grad[1]);
}

/* A plan's second run would be captured, and its third replayed. */
static void sum(dc_device *device, int rank, const char *fault) {
    dc_tape *t = dc_tape_new(device);
    step s = record(t, rank);
    if (strcmp(fault, "fail") == 0) go_wrong(device);
    print(t, "tape", rank, s);
    dc_tape_free(t);

    t = dc_tape_new(device);
    s = record(t, rank);
    dc_plan *plan;
    if (dc_plan_new(&plan, t) != DC_OK) return;
    for (int run = 1; run <= 3; run++) {
        dc_write(t, s.x, (const float[]){(float)run, (float)rank});
        if (run == 3 && strcmp(fault, "fail_in_plan") == 0) go_wrong(device);
        dc_plan_run(plan);
        if (run == 2 && strcmp(fault, "die") == 0) raise(SIGKILL);
        if (run == 2 && strcmp(fault, "exit") == 0) _exit(0);
        if (run == 2 && strcmp(fault, "hang") == 0) pause();
    }
    print(t, "plan", rank, s);
    dc_plan_free(plan);
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    dc_ctx *ctx = dc_ctx_new();
    int gpu = strcmp(argv[1], "cpu") == 0 ? DC_CPU : (int)strtol(argv[1], NULL, 10);
    dc_ranks *ranks =
        dc_ranks_new(ctx, (int)strtol(argv[2], NULL, 10), strtod(argv[3], NULL), end_job, "alarm");
    int rank = dc_rank(ranks);
    const char *fault = rank == 1 ? argv[4] : "";
    printf("rank %d of %d, local %d\n", rank, dc_rank_count(ranks), dc_local_rank(ranks));
    pose_as_a_machine(rank);
    dc_device *device = dc_device_new(ctx, gpu);
    dc_device_set_ranks(device, ranks);
    if (strcmp(fault, "agree") == 0) go_wrong(device);
    if (dc_ranks_agree(ctx, ranks)) sum(device, rank, fault);
    if (strcmp(fault, "fail_late") == 0) go_wrong(device);
    dc_device_close(device);
    dc_ranks_free(ranks);
    bool failed = dc_ctx_status(ctx) != DC_OK;
    if (failed) fprintf(stderr, "error in %d: %s\n", rank, dc_error(ctx));
    dc_ctx_free(ctx);
    return failed;
}
