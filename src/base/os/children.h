/* Copies of this process, and sockets to talk to them with: see dc_os_read and dc_os_write. */
#ifndef DC_BASE_OS_CHILDREN_H
#define DC_BASE_OS_CHILDREN_H

#include <stdbool.h>

/* False on Windows, where the rest fail. */
extern const bool dc_can_fork;

bool dc_socket_pair(int ends[2]);
/* Returns the child's id, 0 in the child, or -1. The child is killed when its parent ends. */
int dc_fork(void);

typedef struct {
    int status, signal; /* one of them is 0 */
    char how[96];       /* such as "has exited with status 1" */
} dc_child_end;

/* Does not wait, and leaves the child for dc_child_reap. */
bool dc_child_has_ended(int child, dc_child_end *end);
/* Waits for it to end. */
void dc_child_reap(int child);
void dc_child_signal(int child, int number);
void dc_child_kill(int child);

#endif
