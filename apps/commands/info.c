#include <stdio.h>
#include <string.h>

#include "base/text/text.h"
#include "cli.h"
#include "device/inventory.h"
#include "ranks/link.h"

static void print_row(const char *name, const char *built, const char *found) {
    printf("%-8s%-15s%s\n", name, built, found);
}

static void write_release(char *text, size_t size, dc_release r, bool with_patch) {
    if (r.major) snprintf(text, size, "%d.%d", r.major, r.minor);
    if (r.major && with_patch) dc_append(text, size, ".%d", r.patch);
}

static void print_library(const char *name, dc_library library) {
    char built[40] = "-", found[40] = "-";
    write_release(built, sizeof built, library.built, true);
    write_release(found, sizeof found, library.found, true);
    print_row(name, built, found);
}

static void print_cuda(const dc_inventory *v) {
    char built[40] = "-", found[64] = "-";
    write_release(built, sizeof built, v->cuda.built, false);
    write_release(found, sizeof found, v->cuda.found, false);
    if (v->cuda.found.major) dc_append(found, sizeof found, " (the driver's newest)");
    print_row("driver", "", *v->driver ? v->driver : v->cuda.found.major ? "unknown" : "-");
    print_row("CUDA", built, found);
    print_library("cuDNN", v->cudnn);
    print_library("cuBLAS", v->cublas);
    print_library("NCCL", v->nccl);
}

static void print_architectures(const int *list) {
    if (!list) return;
    printf("Kernels:");
    for (; *list; list++) printf(" sm_%d", *list / 10);
    putchar('\n');
}

static void print_cards(const dc_inventory *v) {
    for (int i = 0; i < v->card_count; i++)
        printf("GPU %d: %s, sm_%d%d, %zu MiB\n", i, v->cards[i].name, v->cards[i].major,
               v->cards[i].minor, v->cards[i].memory >> 20);
    if (v->card_count) return;
    printf("No GPU: %s. Without --gpu, commands use the CPU.\n",
           !v->cuda.built.major  ? "this detc was built without CUDA"
           : v->cuda.found.major ? "the driver offers none"
                                 : "no NVIDIA driver is installed");
}

static void run(dc_ctx *ctx, char **words) {
    if (cli_parse(ctx, words, (cli_argument[]){{0}}) != DC_OK) return;
    dc_inventory inventory;
    dc_inventory_take(&inventory);
    const dc_mpi_versions mpi = dc_mpi_find_versions(ctx);
    printf("detc %s\n\n", dc_version());
    print_row("", "built against", "found");
    print_cuda(&inventory);
    print_row("MPI", *mpi.built ? mpi.built : "-", *mpi.found ? mpi.found : "-");
    putchar('\n');
    print_architectures(inventory.architectures);
    print_cards(&inventory);

    char mismatches[8192];
    dc_inventory_mismatches(&inventory, mismatches, sizeof mismatches);
    if (*mpi.fault)
        dc_append(mismatches, sizeof mismatches,
                  "MPI cannot be loaded (%s); install the MPI that detc was built with\n",
                  mpi.fault);
    if (!*mismatches) puts("No mismatch.");
    for (char *rest = mismatches, *line; (line = dc_strsep(&rest, "\n")) && *line;)
        printf("Mismatch: %s.\n", line);
}

const cli_command cli_info = {
    .name = "info",
    .summary = "Show the versions of the driver and libraries, the GPUs, and any mismatch",
    .usage = "",
    .help = "It takes no arguments, and needs no GPU.\n",
    .run = run,
};
