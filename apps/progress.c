#include "cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/program.h"
#include "base/os/system.h"
#include "base/text/text.h"
#include "ranks/link.h"

enum { WIDEST = 50, ROOM_FOR_TEXT = 50 };

/* mpirun gives its ranks a terminal, even when it writes to a file. */
static bool is_terminal(FILE *stream) {
    const char *kind = getenv("TERM");
    return dc_is_terminal(stream) && !(kind && strcmp(kind, "dumb") == 0) &&
           dc_mpi_launched_count() == 1;
}

bool cli_is_terminal(void) {
    static int answer = -1;
    if (answer < 0) answer = is_terminal(stdout);
    return answer;
}

static FILE *stream_of(const cli_bar *bar) {
    return bar->on_stderr ? stderr : stdout;
}

static bool is_redrawn(const cli_bar *bar) {
    return bar->on_stderr ? is_terminal(stderr) : cli_is_terminal();
}

bool cli_bar_is_due(cli_bar *bar) {
    if (is_redrawn(bar)) return !bar->on_screen || dc_seconds() - bar->last_drawn >= 0.1;
    if (bar->last_drawn == 0) bar->last_drawn = dc_seconds();
    return dc_seconds() - bar->last_drawn >= 10;
}

/* A line that wraps cannot be redrawn. */
static int longest_line(const cli_bar *bar) {
    int width = dc_terminal_width(stream_of(bar));
    return width ? width - 1 : is_redrawn(bar) ? 79 : 200;
}

static void draw(cli_bar *bar, const char *label, int64_t done, int64_t total,
                 const char *figures) {
    int longest = longest_line(bar), room = longest - ROOM_FOR_TEXT - (int)strlen(label);
    int width = DC_MAX(DC_MIN(room, WIDEST), 5);
    char cells[WIDEST + 1] = "", line[200] = "";
    memset(cells, '=', (size_t)width * done / DC_MAX(total, 1));
    dc_append(line, sizeof line, "%s[%-*s] %s", label, width, cells, figures);
    bar->on_screen = is_redrawn(bar);
    fprintf(stream_of(bar), bar->on_screen ? "\r%.*s\033[K" : "%.*s\n", longest, line);
    fflush(stream_of(bar));
    bar->last_drawn = dc_seconds();
}

void cli_bar_draw(cli_bar *bar, const char *label, int done, int total, double images_per_s,
                  const char *time_is, double seconds) {
    char figures[200];
    dc_duration time = dc_format_duration(seconds);
    snprintf(figures, sizeof figures, "%d/%d, %.1f images/s, %s %s", done, total, images_per_s,
             time_is, time.text);
    draw(bar, label, done, total, figures);
}

void cli_bar_draw_bytes(cli_bar *bar, int64_t done, int64_t total, double bytes_per_s) {
    char figures[200];
    dc_duration time = dc_format_duration((double)(total - done) / DC_MAX(bytes_per_s, 1));
    snprintf(figures, sizeof figures, "%.0f/%.0f MB, %.1f MB/s, eta %s", (double)done / 1e6,
             (double)total / 1e6, bytes_per_s / 1e6, time.text);
    draw(bar, "", done, total, figures);
}

void cli_bar_clear(cli_bar *bar) {
    if (!bar->on_screen) return;
    fputs("\r\033[K", stream_of(bar));
    fflush(stream_of(bar));
    bar->on_screen = false;
}
