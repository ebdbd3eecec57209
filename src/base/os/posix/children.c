#include "base/os/children.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

const bool dc_can_fork = true;

bool dc_socket_pair(int ends[2]) {
    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0;
}

int dc_fork(void) {
    fflush(NULL); /* or both would write what is buffered */
    pid_t parent = getpid(), pid = fork();
    if (pid) return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) raise(SIGKILL); /* it ended before that took effect */
    return 0;
}

/* A program that reaps its children itself, or ignores SIGCHLD, leaves nothing to say how. */
bool dc_child_has_ended(int child, dc_child_end *end) {
    siginfo_t info = {0};
    *end = (dc_child_end){.how = "has ended"};
    if (waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return true;
    if (!info.si_pid) return false;
    if (info.si_code == CLD_EXITED) {
        end->status = info.si_status;
        snprintf(end->how, sizeof end->how, "has exited with status %d", end->status);
    } else {
        end->signal = info.si_status;
        snprintf(end->how, sizeof end->how, "was killed by signal %d (%s)", end->signal,
                 strsignal(end->signal));
    }
    return true;
}

void dc_child_reap(int child) {
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
}

void dc_child_signal(int child, int number) {
    kill(child, number);
}

void dc_child_kill(int child) {
    kill(child, SIGKILL);
}
