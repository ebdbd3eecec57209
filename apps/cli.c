#include "cli.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/os/program.h"
#include "base/text/text.h"
#include "base/utf8.h"
#include "download.h"

static bool is_option(const char *word) {
    return word[0] == '-' && word[1] != '\0';
}

static const cli_argument *find_option(dc_ctx *ctx, const cli_argument *arguments,
                                       const char *word) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    const cli_argument *near = NULL;
    for (const cli_argument *a = arguments; a->name; a++) {
        if (!is_option(a->name)) continue;
        if (strcmp(a->name, name) == 0) return a;
        if (dc_is_near(name, a->name)) near = a;
    }
    if (near) dc_fail(ctx, DC_ERR_USAGE, "unknown option %s; did you mean %s?", name, near->name);
    dc_fail(ctx, DC_ERR_USAGE, "unknown option %s", name);
    return NULL;
}

/* Returns the last word that the option used. */
static char **take_option(dc_ctx *ctx, const cli_argument *option, char **word) {
    const char *equals = strchr(*word, '=');
    if (option->flag) {
        if (equals) dc_fail(ctx, DC_ERR_USAGE, "%s takes no value", option->name);
        *option->flag = true;
        return word;
    }
    const char *value = "";
    if (equals)
        value = equals + 1;
    else if (word[1] && strncmp(word[1], "--", 2) != 0)
        value = *++word;

    if (!*value)
        dc_fail(ctx, DC_ERR_USAGE, "%s needs a value", option->name);
    else if (!option->list)
        *option->value = value;
    else if (option->list->count == CLI_MAX_VALUES)
        dc_fail(ctx, DC_ERR_USAGE, "%s is given more than %d times", option->name, CLI_MAX_VALUES);
    else
        option->list->values[option->list->count++] = value;
    return word;
}

static void take_positional(dc_ctx *ctx, const cli_argument *arguments, char **words, char *word) {
    for (const cli_argument *a = arguments; a->name; a++) {
        if (is_option(a->name) || (!a->count && *a->value)) continue;
        if (a->count)
            words[(*a->count)++] = word;
        else
            *a->value = word;
        return;
    }
    dc_fail(ctx, DC_ERR_USAGE, "unexpected argument \"%s\"", word);
}

dc_status cli_parse(dc_ctx *ctx, char **words, const cli_argument *arguments) {
    for (char **word = words; *word && dc_ok(ctx); word++) {
        if (is_option(*word)) {
            const cli_argument *option = find_option(ctx, arguments, *word);
            if (option) word = take_option(ctx, option, word);
        } else {
            take_positional(ctx, arguments, words, *word);
        }
    }
    for (const cli_argument *a = arguments; a->name; a++)
        if ((a->required || !is_option(a->name)) && (a->count ? !*a->count : !*a->value))
            dc_fail(ctx, DC_ERR_USAGE, "%s is required", a->name);
    return dc_ctx_status(ctx);
}

long cli_integer(dc_ctx *ctx, const char *option, const char *text, long min, long max) {
    char *end;
    errno = 0;
    long value = strtol(text, &end, 10);
    if (end != text && !*end && !errno && value >= min && value <= max) return value;
    dc_fail(ctx, DC_ERR_USAGE, "%s takes a whole number from %ld to %ld, not \"%s\"", option, min,
            max, text);
    return min;
}

void cli_size(dc_ctx *ctx, const char *option, const char *text, int min, int max, int size[2]) {
    char *end;
    long width = strtol(text, &end, 10), height = 0;
    if (*end == 'x' || *end == 'X') height = strtol(end + 1, &end, 10);
    if (*end || DC_MIN(width, height) < min || DC_MAX(width, height) > max)
        dc_fail(ctx, DC_ERR_USAGE,
                "%s takes a width and a height from %d to %d, as in 640x480, not \"%s\"", option,
                min, max, text);
    size[0] = (int)width;
    size[1] = (int)height;
}

double cli_fraction(dc_ctx *ctx, const char *option, const char *text) {
    double value;
    if (dc_text_number(text, &value) && value >= 0 && value <= 1) return value;
    dc_fail(ctx, DC_ERR_USAGE, "%s takes a number from 0 to 1, not \"%s\"", option, text);
    return 0;
}

/* An idle OpenMP thread spins for milliseconds, on a core that the thread which it awaits may need.
 * So one other busy process can make training ten times slower. The only control is a variable that
 * libgomp has read before main begins. If the restart fails, nothing but speed is lost. */
static void limit_spinning(char **argv) {
    if (getenv("GOMP_SPINCOUNT") || getenv("OMP_WAIT_POLICY")) return;
    for (char **word = argv; *word; word++)
        if (dc_starts_with(*word, "--gpu")) return;
    dc_program_restart(argv, "GOMP_SPINCOUNT", "1000");
}

char **cli_prepare_process(char **argv) {
    limit_spinning(argv);
    dc_program_prepare_streams();
    return dc_program_arguments(argv);
}

void cli_say(FILE *to, const char *format, ...) {
    char line[3 * DC_PATH_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    dc_utf8_clean(line);
    fprintf(to, "%s\n", line);
}

void cli_print_note(void *user, const char *text) {
    (void)user;
    fprintf(stderr, "note: %s\n", cli_reword(text).text);
}

static void print_help(FILE *to, const cli_command *command, const char *program) {
    fprintf(to, "usage: %s %s\n\n%s\n\n%s", program, command->usage, command->summary,
            command->help);
}

int cli_run(const cli_command *command, const char *program, char **words) {
    bool needs_words = *command->usage && *command->usage != '[';
    if (!words[0] && needs_words) { /* status 1, as libtorch-faster-rcnn's programs give */
        print_help(stderr, command, program);
        return 1;
    }
    for (char **word = words; *word; word++) {
        if (strcmp(*word, "--help") != 0 && strcmp(*word, "-h") != 0) continue;
        print_help(stdout, command, program);
        return 0;
    }
    dc_ctx *ctx = dc_ctx_new();
    if (!ctx) {
        fputs("error: out of memory\n", stderr);
        return 1;
    }
    dc_ctx_on_note(ctx, cli_print_note, NULL);
    dc_ctx_set_fetcher(ctx, cli_fetch);
    dc_ctx_set_guard(ctx, dc_guard_new(ctx));
    command->run(ctx, words);
    dc_guard_free(dc_ctx_set_guard(ctx, NULL));
    bool lost_output = fflush(stdout) != 0 || ferror(stdout);
    if (lost_output && !dc_program_lost_a_reader())
        dc_fail(ctx, DC_ERR_IO, "cannot write to standard output");

    dc_status status = dc_ctx_status(ctx);
    if (status != DC_OK) fprintf(stderr, "error: %s\n", cli_reword(dc_error(ctx)).text);
    if (status == DC_ERR_USAGE) fprintf(stderr, "usage: %s %s\n", program, command->usage);
    dc_ctx_free(ctx);
    if (status == DC_OK) return lost_output ? 128 + DC_SIGNAL_PIPE : 0;
    return status == DC_ERR_USAGE ? 2 : 1;
}

dc_ctx *cli_thread_context(dc_ctx *ctx) {
    dc_ctx *own = dc_ctx_new();
    if (!own) dc_fail(ctx, DC_ERR_MEMORY, "out of memory");
    dc_ctx_on_note(own, cli_print_note, NULL);
    return own;
}
