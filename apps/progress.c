#include "cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/os/system.h"
#include "base/text/text.h"
#include "ranks/link.h"

enum { WIDEST = 50, ROOM_FOR_TEXT = 50 };

bool cli_is_terminal(void) {
    static int answer = -1;
    if (answer < 0) {
        const char *kind = getenv("TERM");
        /* mpirun gives its ranks a terminal, even when it writes to a file. */
        answer = isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0) &&
                 dc_mpi_launched_count() == 1;
    }
    return answer;
}

bool cli_bar_is_due(cli_bar *bar) {
    if (cli_is_terminal()) return !bar->on_screen || dc_seconds() - bar->last_drawn >= 0.1;
    if (bar->last_drawn == 0) bar->last_drawn = dc_seconds();
    return dc_seconds() - bar->last_drawn >= 10;
}

/* A line that wraps cannot be redrawn. */
static int longest_line(void) {
    struct winsize size;
    bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return known ? size.ws_col - 1 : cli_is_terminal() ? 79 : 200;
}

void cli_bar_draw(cli_bar *bar, const char *label, int done, int total, double images_per_s,
                  const char *time_is, double seconds) {
    int longest = longest_line(), room = longest - ROOM_FOR_TEXT - (int)strlen(label);
    int width = DC_MAX(DC_MIN(room, WIDEST), 5);
    char cells[WIDEST + 1] = "", line[200];
    memset(cells, '=', (size_t)width * done / DC_MAX(total, 1));
    dc_duration time = dc_format_duration(seconds);
    snprintf(line, sizeof line, "%s[%-*s] %d/%d, %.1f images/s, %s %s", label, width, cells, done,
             total, images_per_s, time_is, time.text);
    printf(cli_is_terminal() ? "\r%.*s\033[K" : "%.*s\n", longest, line);
    fflush(stdout);
    *bar = (cli_bar){dc_seconds(), cli_is_terminal()};
}

void cli_bar_clear(cli_bar *bar) {
    if (!bar->on_screen) return;
    fputs("\r\033[K", stdout);
    fflush(stdout);
    bar->on_screen = false;
}
