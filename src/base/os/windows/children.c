/* Windows cannot fork, so there is never a child. */
#include "base/os/children.h"

#include <errno.h>

const bool dc_can_fork = false;

bool dc_socket_pair(int ends[2]) {
    ends[0] = ends[1] = -1;
    errno = ENOSYS;
    return false;
}

int dc_fork(void) {
    errno = ENOSYS;
    return -1;
}

bool dc_child_has_ended(int child, dc_child_end *end) {
    (void)child, (void)end;
    return false;
}

void dc_child_reap(int child) {
    (void)child;
}

void dc_child_signal(int child, int number) {
    (void)child, (void)number;
}

void dc_child_kill(int child) {
    (void)child;
}
