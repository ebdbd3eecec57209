/* MPI is in a module of its own (mpi_module.c), so the programs start where there is no MPI. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/advice.h"
#include "base/os/plugin.h"
#include "base/os/system.h"
#include "ranks/link.h"

#define MODULE_NAME DC_LIBRARY_FILE("detc_mpi")

/* 0 unless the variable holds a positive number. */
static int number_in(const char *variable) {
    const char *text = getenv(variable);
    int64_t number = text ? strtoll(text, NULL, 10) : 0;
    return number > 0 && number <= INT_MAX ? (int)number : 0;
}

/* What is typed into `srun --pty bash` inherits the variables of its step, but is no task of it.
 * The tasks of a further srun may inherit SLURM_PTY_PORT too, but have no terminal. */
static bool is_in_slurms_shell(void) {
    return getenv("SLURM_PTY_PORT") && number_in("SLURM_TASK_PID") != dc_process_id() &&
           dc_has_terminal();
}

/* The variable that counts the job's processes, or NULL: Open MPI's, MPICH's or srun's.
 * SLURM_NTASKS is set in a batch script too. */
static const char *counting_variable(void) {
    if (number_in("OMPI_COMM_WORLD_SIZE")) return "OMPI_COMM_WORLD_SIZE";
    if (number_in("PMI_SIZE")) return "PMI_SIZE";
    return number_in("SLURM_STEP_NUM_TASKS") && !is_in_slurms_shell() ? "SLURM_STEP_NUM_TASKS"
                                                                      : NULL;
}

int dc_mpi_launched_count(void) {
    const char *variable = counting_variable();
    return variable ? number_in(variable) : 1;
}

/* Scripts for mpirun and srun often set the same two variables, but not torchrun's own. */
int dc_torchrun_count(void) {
    bool launched =
        getenv("RANK") && (dc_mpi_launched_count() == 1 || getenv("TORCHELASTIC_RUN_ID"));
    int count = launched ? number_in("WORLD_SIZE") : 0;
    return DC_MAX(count, 1);
}

/* Returns NULL, or what is wrong. The module stays loaded. */
static const char *start(dc_ctx *ctx, dc_link **link) {
    char path[DC_PATH_SIZE];
    if (!dc_plugin_find(ctx, MODULE_NAME, path))
        return "there is no " MODULE_NAME " beside the program; install MPI and build again, "
               "or " DC_ADVICE_FORK;
    void *module = dc_library_open_global(path);
    dc_mpi_start_fn *start_mpi = dc_library_symbol(module, "dc_mpi_start");
    if (!start_mpi) return dc_library_error();
    const char *fault = start_mpi(link);
    if (!fault && (*link)->count != dc_mpi_launched_count())
        return "MPI does not see them all; use the mpirun of the MPI that detc was built with, or "
               "srun --mpi=pmix";
    return fault;
}

dc_link *dc_mpi_link_new(dc_ctx *ctx) {
    dc_link *link = NULL;
    const char *fault = start(ctx, &link);
    if (!fault) return link;
    dc_fail(ctx, DC_ERR_DEVICE,
            "this is one of %d processes of mpirun or srun, but %s. To run alone, as in an "
            "interactive shell, unset %s",
            dc_mpi_launched_count(), fault, counting_variable());
    return NULL;
}

dc_mpi_versions dc_mpi_find_versions(dc_ctx *ctx) {
    dc_mpi_versions versions = {.built = ""};
    char path[DC_PATH_SIZE];
    if (!dc_plugin_find(ctx, MODULE_NAME, path)) return versions;
    void *module = dc_library_open_global(path);
    dc_mpi_describe_fn *describe = dc_library_symbol(module, "dc_mpi_describe");
    if (describe)
        describe(&versions);
    else
        snprintf(versions.fault, sizeof versions.fault, "%s", dc_library_error());
    return versions;
}
