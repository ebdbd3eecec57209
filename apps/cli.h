/* What the commands share: their description, argument parsing, and turning errors into statuses.
 */
#ifndef DC_APPS_CLI_H
#define DC_APPS_CLI_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/context.h"

enum { CLI_MAX_VALUES = 256 };

/* The values of an option that may be repeated. */
typedef struct {
    const char *values[CLI_MAX_VALUES];
    int count;
} cli_list;

/* An option if its name starts with "--", otherwise a positional argument, which is required.
 * Exactly one of `value`, `flag` and `list` says where it goes. A table ends with {0}. */
typedef struct {
    const char *name;
    const char **value;
    bool *flag;
    cli_list *list;
    bool required;
    int *count; /* instead, for a last positional: all its words move to the front of `words` */
} cli_argument;

typedef struct {
    const char *name;    /* the words after `detc` */
    const char *summary; /* one line */
    const char *usage;   /* the arguments */
    const char *help;    /* lines that explain them */
    /* `words` follow the command's name and end with NULL. Errors go into the context. */
    void (*run)(dc_ctx *ctx, char **words);
} cli_command;

/* Options and positional arguments come in any order; "--out=F" means "--out F". */
DC_MUST_CHECK dc_status cli_parse(dc_ctx *ctx, char **words, const cli_argument *arguments);
/* The option's value as a whole number within a range; `min` after an error. */
long cli_integer(dc_ctx *ctx, const char *option, const char *text, long min, long max);
/* The same for a number from 0 to 1. */
double cli_fraction(dc_ctx *ctx, const char *option, const char *text);
/* Reads WxH, as in 640x480, into the width and the height. */
void cli_size(dc_ctx *ctx, const char *option, const char *text, int min, int max, int size[2]);

/* Prints a line that holds users' text, such as a path, with no control codes. */
DC_PRINTF(2) void cli_say(FILE *to, const char *format, ...);
/* A dc_note_fn. */
void cli_print_note(void *user, const char *text);
/* A context for another thread, whose notes are printed. NULL with an error in `ctx`. */
dc_ctx *cli_thread_context(dc_ctx *ctx);

/* Call it first in main: it may start the program again, with the same arguments. Returns those, in
 * UTF-8. */
char **cli_prepare_process(char **argv);

/* Runs a command as `program`, and returns the exit status: 0, 2 for a wrong call, or 1.
 * A reader that closes standard output does not end the command, but gives it SIGPIPE's status. */
int cli_run(const cli_command *command, const char *program, char **words);

/* One file in commands/ defines each. */

extern const cli_command cli_train, cli_test, cli_eval, cli_bench, cli_data_convert;
extern const cli_command cli_detect, cli_export, cli_report, cli_info, cli_data_check, cli_init;
extern const cli_command cli_models, cli_pull, cli_quantize, cli_script;

/* The library's errors and notes, in the words of the command line. */

typedef struct {
    char text[2 * DC_MESSAGE_SIZE];
} cli_message;

/* The message, with a command's flag for each phrase of base/advice.h. */
cli_message cli_reword(const char *message);

/* Signals as requests to save and stop. */

/* The signals are caught from the first call on. Until then there is nothing to save, and they end
 * the process at once, as does a second Ctrl-C. */
bool cli_is_interrupted(void);
/* The status to exit with: 128 and the signal's number, or SIGTERM's if it went to another rank. */
int cli_interrupted_status(void);

/* A progress bar. On a terminal it is redrawn in place; a log gets a line now and then, or none. */

/* A zeroed value is ready. */
typedef struct {
    double last_drawn;
    bool on_screen;
    bool on_stderr; /* for a command whose output may be JSON */
} cli_bar;

bool cli_is_terminal(void);
/* Whether it is time to draw again. */
bool cli_bar_is_due(cli_bar *bar);
/* As "LABEL[=====     ] 5/10, 12.0 images/s, eta 3s", with "eta" or the like as `time_is`. */
void cli_bar_draw(cli_bar *bar, const char *label, int done, int total, double images_per_s,
                  const char *time_is, double seconds);
/* As "[=====     ] 50/100 MB, 12.0 MB/s, eta 4s". */
void cli_bar_draw_bytes(cli_bar *bar, int64_t done, int64_t total, double bytes_per_s);
/* Call it before printing anything else. */
void cli_bar_clear(cli_bar *bar);

#endif
