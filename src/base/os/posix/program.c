#include "base/os/program.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

char **dc_program_arguments(char **argv) {
    return argv;
}

void dc_program_restart(char **argv, const char *variable, const char *value) {
    const char *program = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    if (program && setenv(variable, value, 1) == 0) execv(program, argv);
}

/* Or the first files that we open would take their numbers, and get what is printed. Read-only,
 * so that to write to one is still an error. */
static void fill_closed_streams(void) {
    int fd;
    while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO) continue;
    if (fd >= 0) close(fd);
}

static volatile sig_atomic_t lost_a_reader;

static void on_broken_pipe(int number) {
    lost_a_reader = number;
}

void dc_program_prepare_streams(void) {
    fill_closed_streams();
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = on_broken_pipe, .sa_flags = SA_RESTART},
              NULL);
    signal(SIGXFSZ, SIG_IGN); /* a limit on the size of files */
    setvbuf(stdout, NULL, _IOLBF, 0);
}

bool dc_program_lost_a_reader(void) {
    return lost_a_reader;
}

void dc_program_set_name(const char *name) {
    prctl(PR_SET_NAME, name);
}

void dc_set_variable(const char *name, const char *value) {
    setenv(name, value, 1);
}

bool dc_is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}

int dc_terminal_width(FILE *stream) {
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

static const int stop_signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGHUP, SIGXCPU, 0};
static bool (*stop_handler)(int number);

static void on_stop_signal(int number) {
    if (stop_handler(number)) return;
    signal(number, SIG_DFL);
    raise(number);
}

/* nohup ignores SIGHUP so that the run goes on. */
void dc_catch_stop_signals(bool (*handler)(int number)) {
    stop_handler = handler;
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART}, before;
    for (const int *number = stop_signals; *number; number++) {
        sigaction(*number, NULL, &before);
        if (*number != SIGHUP || before.sa_handler != SIG_IGN) sigaction(*number, &action, NULL);
    }
}

static sigset_t held, held_before;

void dc_signals_hold(void) {
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    for (const int *number = stop_signals; *number; number++) sigaddset(&held, *number);
    sigprocmask(SIG_BLOCK, &held, &held_before);
    signal(SIGCHLD, SIG_DFL); /* were it ignored, no child could be waited for */
}

void dc_signals_release(void) {
    sigprocmask(SIG_SETMASK, &held_before, NULL);
}

int dc_signals_await(void) {
    int number = SIGCHLD;
    sigwait(&held, &number);
    return number == SIGCHLD ? 0 : number;
}
