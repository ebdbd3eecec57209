/* Every process keeps every socket open, so that a death is no event here: the parent sees it. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ranks/link.h"

typedef struct {
    dc_link link;
    pid_t *children; /* by rank, in a rank 0 that has forked the others; or NULL */
    int pair_count;
    int pairs[][2]; /* a pair for each channel of each rank but 0, whose end is the first */
} socket_link;

static int socket_to(const dc_link *link, dc_channel channel, int peer) {
    int other = link->rank ? link->rank : peer;
    return ((const socket_link *)link)->pairs[(other - 1) * DC_CHANNELS + channel][link->rank != 0];
}

/* How far a read or write got. */
static size_t progress(ssize_t result) {
    if (result <= 0 && errno != EINTR) sleep(1);
    return (size_t)DC_MAX(result, 0);
}

static void send_all(dc_link *link, dc_channel channel, int peer, const void *bytes, size_t size) {
    int fd = socket_to(link, channel, peer);
    for (size_t done = 0; done < size;)
        done += progress(write(fd, (const char *)bytes + done, size - done));
}

static void receive_all(dc_link *link, dc_channel channel, int peer, void *bytes, size_t size) {
    int fd = socket_to(link, channel, peer);
    for (size_t done = 0; done < size;)
        done += progress(read(fd, (char *)bytes + done, size - done));
}

static bool has_message(dc_link *link, dc_channel channel, int peer) {
    return poll(&(struct pollfd){socket_to(link, channel, peer), POLLIN, 0}, 1, 0) > 0;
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
        while (waitpid(s->children[rank], NULL, 0) < 0 && errno == EINTR) continue;
    free(s->children);
    for (int i = 0; i < s->pair_count; i++)
        for (int end = 0; end < 2; end++) close(s->pairs[i][end]);
    free(s);
}

dc_link *dc_socket_link_new(dc_ctx *ctx, int count) {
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
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, s->pairs[s->pair_count]) == 0) continue;
        dc_fail(ctx, DC_ERR_IO, "cannot connect %d ranks: %s", count, strerror(errno));
        close_all(&s->link);
        return NULL;
    }
    return &s->link;
}

pid_t dc_socket_link_fork(dc_link *link, int rank) {
    fflush(NULL); /* or both would write what is buffered */
    pid_t parent = getpid(), pid = fork();
    if (pid) return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) raise(SIGKILL); /* it ended before that took effect */
    link->rank = link->local_rank = rank;
    return 0;
}

/* A program that reaps its children itself, or ignores SIGCHLD, leaves nothing to say how. */
static bool has_ended(dc_link *link, int peer, char *how, size_t size) {
    siginfo_t info = {0};
    if (waitid(P_PID, ((socket_link *)link)->children[peer], &info, WEXITED | WNOHANG | WNOWAIT))
        snprintf(how, size, "has ended");
    else if (!info.si_pid)
        return false;
    else if (info.si_code == CLD_EXITED)
        snprintf(how, size, "has exited with status %d", info.si_status);
    else
        snprintf(how, size, "was killed by signal %d (%s)", info.si_status,
                 strsignal(info.si_status));
    return true;
}

dc_link *dc_forked_link_new(dc_ctx *ctx, int count) {
    dc_link *link = dc_socket_link_new(ctx, count);
    if (!link) return NULL;
    pid_t *children = dc_alloc(ctx, count, sizeof *children);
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
    for (int rank = 1; children && children[rank] > 0; rank++) kill(children[rank], SIGKILL);
    close_all(link);
    return NULL;
}
