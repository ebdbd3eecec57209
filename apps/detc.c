/* The one installed program: it picks a command by its first words. */
#include <stdio.h>
#include <string.h>

#include "cli.h"

static const cli_command *const commands[] = {
    &cli_data_check, &cli_init,   &cli_train,    &cli_test,  &cli_report,       &cli_detect,
    &cli_eval,       &cli_export, &cli_quantize, &cli_bench, &cli_data_convert, &cli_models,
    &cli_pull,       &cli_script, &cli_info,     NULL,
};

/* How many of the words spell the name; 0 if they do not. */
static int match(const char *name, char **words) {
    for (int used = 0; words[used]; used++) {
        size_t length = strcspn(name, " ");
        if (strlen(words[used]) != length || strncmp(words[used], name, length) != 0) break;
        if (!name[length]) return used + 1;
        name += length + 1;
    }
    return 0;
}

static void print_commands(FILE *to) {
    fputs("usage: detc COMMAND [ARGUMENT]...\n\n", to);
    for (const cli_command *const *c = commands; *c; c++)
        fprintf(to, "  %-14s%s\n", (*c)->name, (*c)->summary);
    fputs("\n`detc COMMAND --help` explains a command. `detc --version` prints the version.\n", to);
}

int main(int argc, char **argv) {
    char **words = cli_prepare_process(argv) + (argc > 0);
    for (const cli_command *const *c = commands; *c; c++) {
        int used = match((*c)->name, words);
        if (!used) continue;
        char program[64];
        snprintf(program, sizeof program, "detc %s", (*c)->name);
        return cli_run(*c, program, words + used);
    }
    if (match("--version", words)) {
        printf("detc %s\n", dc_version());
        return 0;
    }
    if (match("--help", words) || match("-h", words)) {
        print_commands(stdout);
        return 0;
    }
    if (argc > 1) cli_say(stderr, "error: unknown command \"%s\"", words[0]);
    print_commands(stderr);
    return 2;
}
