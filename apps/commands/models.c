/* detc models and detc pull: the weights that go by a name. */
#include <string.h>

#include "base/text/json.h"
#include "base/text/text.h"
#include "cli.h"
#include "download.h"

static void print_row(const dc_zoo_model *m, int width, const char *path) {
    char size[32], ap[32] = "-";
    snprintf(size, sizeof size, "%s%.0f MB", dc_zoo_size_is_exact(m) ? "" : "~",
             (double)m->size / 1e6);
    if (m->box_ap > 0) snprintf(ap, sizeof ap, "%.1f", m->box_ap);
    if (m->mask_ap > 0) dc_append(ap, sizeof ap, ", masks %.1f", m->mask_ap);
    printf("%-*s  %-8s  %7s  %-12s  %-16s  %s\n", width, m->name,
           m->config ? "detector" : "backbone", size, m->licence, ap,
           dc_zoo_is_at(m, path) ? "yes" : "no");
}

static void print_table(dc_ctx *ctx) {
    char path[DC_PATH_SIZE] = "";
    int width = 0;
    for (const dc_zoo_model *m = dc_zoo_models(); m->name; m++)
        width = DC_MAX(width, (int)strlen(m->name));
    printf("%-*s  %-8s  %7s  %-12s  %-16s  %s\n", width, "name", "kind", "size", "licence",
           "COCO AP", "cached");
    for (const dc_zoo_model *m = dc_zoo_models(); m->name && dc_zoo_path(ctx, path, m); m++)
        print_row(m, width, path);
    puts("\nA name works in place of a weight file, as in: detc detect NAME photo.jpg");
    cli_say(stdout, "The cache is %.*s", (int)(dc_base_name(path) - path), path);
}

static void print_text_field(const char *key, const char *text) {
    printf(", \"%s\": ", key);
    if (text)
        dc_json_write_string(stdout, text);
    else
        fputs("null", stdout);
}

static void print_ap_field(const char *key, double ap) {
    printf(ap > 0 ? ", \"%s\": %g" : ", \"%s\": null", key, ap);
}

static void print_json(dc_ctx *ctx) {
    char path[DC_PATH_SIZE], url[DC_PATH_SIZE];
    putchar('[');
    for (const dc_zoo_model *m = dc_zoo_models();
         m->name && dc_zoo_path(ctx, path, m) && dc_zoo_url(ctx, url, m); m++) {
        printf("%s\n {\"name\": \"%s\"", m == dc_zoo_models() ? "" : ",", m->name);
        print_text_field("kind", m->config ? "detector" : "backbone");
        printf(", \"size\": %lld", (long long)m->size);
        print_text_field("licence", m->licence);
        print_ap_field("box_ap", m->box_ap);
        print_ap_field("mask_ap", m->mask_ap);
        print_text_field("config", m->config);
        print_text_field("url", url);
        print_text_field("sha256", m->sha256);
        print_text_field("md5", m->md5);
        print_text_field("path", path);
        printf(", \"cached\": %s}", dc_zoo_is_at(m, path) ? "true" : "false");
    }
    puts("\n]");
}

static void run_models(dc_ctx *ctx, char **words) {
    bool json = false;
    const cli_argument arguments[] = {{"--json", .flag = &json}, {0}};
    if (cli_parse(ctx, words, arguments) == DC_OK) (json ? print_json : print_table)(ctx);
}

const cli_command cli_models = {
    .name = "models",
    .summary = "List the trained models that can be used by name",
    .usage = "[--json]",
    .help = "  --json  print an array that also has each model's config, URL, checksum and path\n",
    .run = run_models,
};

static void expect_model(dc_ctx *ctx, const char *name) {
    if (dc_zoo_find(name)) return;
    const char *near = dc_zoo_near_name(name);
    if (near) dc_fail(ctx, DC_ERR_USAGE, "unknown model \"%s\"; did you mean %s?", name, near);
    dc_fail(ctx, DC_ERR_USAGE, "unknown model \"%s\"; `detc models` lists them", name);
}

static void run_pull(dc_ctx *ctx, char **words) {
    int count = 0;
    const cli_argument arguments[] = {{"NAME", .count = &count}, {0}};
    if (cli_parse(ctx, words, arguments) != DC_OK) return;
    for (int i = 0; i < count; i++) expect_model(ctx, words[i]);
    for (int i = 0; i < count && dc_ok(ctx); i++) {
        char path[DC_PATH_SIZE];
        const dc_zoo_model *model = dc_zoo_find(words[i]);
        if (cli_download(ctx, model) == DC_OK && dc_zoo_path(ctx, path, model))
            cli_say(stdout, "%s", path);
    }
}

const cli_command cli_pull = {
    .name = "pull",
    .summary = "Fetch models into the cache, check them and print their paths",
    .usage = "NAME...",
    .help = "  NAME  one of those that `detc models` lists\n",
    .run = run_pull,
};
