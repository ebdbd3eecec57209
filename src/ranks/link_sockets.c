/* Every process keeps every socket open, so that a death is no event here: the parent sees it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ranks/link.h"

#include "base/os/children.h"
#include "base/os/system.h"

typedef struct {
    dc_link link;
    int *children; /* by rank, in a rank 0 that has forked the others; or NULL */
    int pair_count;
    int pairs[][2]; /* a pair for each channel of each rank but 0, whose end is the first */
} socket_link;

static int socket_to(const dc_link *link, dc_channel channel, int peer) {
    int other = link->rank ? link->rank : peer;
    return ((const socket_link *)link)->pairs[(other - 1) * DC_CHANNELS + channel][link->rank != 0];
}

/* How far a read or write got. */
static size_t progress(int64_t result) {
    if (result <= 0 && errno != EINTR) dc_sleep(1);
    return (size_t)DC_MAX(result, 0);
}

static void send_all(dc_link *link, dc_channel channel, int peer, const void *bytes, size_t size) {
    int fd = socket_to(link, channel, peer);
    for (size_t done = 0; done < size;)
        done += progress(dc_os_write(fd, (const char *)bytes + done, size - done));
}

static void receive_all(dc_link *link, dc_channel channel, int peer, void *bytes, size_t size) {
    int fd = socket_to(link, channel, peer);
    for (size_t done = 0; done < size;)
        done += progress(dc_os_read(fd, (char *)bytes + done, size - done));
}

static bool has_message(dc_link *link, dc_channel channel, int peer) {
    return dc_os_poll(socket_to(link, channel, peer), 0);
}

static void add_from(dc_link *link, int peer, float *values, size_t count) {
    float part[4096] = {0};
    for (size_t first = 0; first < count; first += DC_COUNT(part)) {
        size_t length = DC_MIN(count - first, (size_t)DC_COUNT(part));
        receive_all(link, DC_WORK_CHANNEL, peer, part, length * sizeof *part);
        for (size_t i = 0; i < length; i++) values[first + i] += part[i];
    }
}

static void sum(dc_link *link, float *values, size_t count) {
    size_t size = count * sizeof *values;
    if (link->rank) {
        send_all(link, DC_WORK_CHANNEL, 0, values, size);
        receive_all(link, DC_WORK_CHANNEL, 0, values, size);
        return;
    }
    for (int peer = 1; peer < link->count; peer++) add_from(link, peer, values, count);
    for (int peer = 1; peer < link->count; peer++)
        send_all(link, DC_WORK_CHANNEL, peer, values, size);
}

static void close_all(dc_link *link) {
    socket_link *s = (socket_link *)link;
    for (int rank = 1; s->children && rank < link->count && s->children[rank] > 0; rank++)
        dc_child_reap(s->children[rank]);
    free(s->children);
    for (int i = 0; i < s->pair_count; i++)
        for (int end = 0; end < 2; end++) dc_os_close(s->pairs[i][end]);
    free(s);
}

dc_link *dc_socket_link_new(dc_ctx *ctx, int count) {
    if (!dc_can_fork) {
        dc_fail(ctx, DC_ERR_DEVICE,
                "cannot start %d ranks: on Windows, which has no NCCL, detc uses one GPU or the "
                "CPU; for several GPUs use Linux",
                count);
        return NULL;
    }
    int wanted = (count - 1) * DC_CHANNELS;
    socket_link *s = dc_alloc(ctx, 1, sizeof *s + wanted * sizeof s->pairs[0]);
    if (!s) return NULL;
    s->link = (dc_link){.count = count,
                        .send = send_all,
                        .receive = receive_all,
                        .has_message = has_message,
                        .sum = sum,
                        .close = close_all};
    for (; s->pair_count < wanted; s->pair_count++) {
        if (dc_socket_pair(s->pairs[s->pair_count])) continue;
        dc_fail(ctx, DC_ERR_IO, "cannot connect %d ranks: %s", count, strerror(errno));
        close_all(&s->link);
        return NULL;
    }
    return &s->link;
}

int dc_socket_link_fork(dc_link *link, int rank) {
    int child = dc_fork();
    if (child == 0) link->rank = link->local_rank = rank;
    return child;
}

static bool has_ended(dc_link *link, int peer, char *how, size_t size) {
    dc_child_end end;
    if (!dc_child_has_ended(((socket_link *)link)->children[peer], &end)) return false;
    snprintf(how, size, "%s", end.how);
    return true;
}

dc_link *dc_forked_link_new(dc_ctx *ctx, int count) {
    dc_link *link = dc_socket_link_new(ctx, count);
    if (!link) return NULL;
    int *children = dc_alloc(ctx, count, sizeof *children);
    for (int rank = 1; children && rank < count && dc_ok(ctx); rank++) {
        children[rank] = dc_socket_link_fork(link, rank);
        if (children[rank] == 0) {
            free(children);
            return link;
        }
        if (children[rank] < 0)
            dc_fail(ctx, DC_ERR_MEMORY, "cannot start rank %d: %s", rank, strerror(errno));
    }
    ((socket_link *)link)->children = children;
    link->has_ended = has_ended;
    if (dc_ok(ctx)) return link;
    for (int rank = 1; children && children[rank] > 0; rank++) dc_child_kill(children[rank]);
    close_all(link);
    return NULL;
}
