/* MPI is in a module of its own (mpi_module.c), so the programs start where there is no MPI. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/advice.h"
#include "base/os/plugin.h"
#include "ranks/link.h"

static const char module_name[] = "libdetc_mpi.so";

/* 0 unless the variable holds a positive number. */
static int number_in(const char *variable) {
    const char *text = getenv(variable);
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 && number <= INT_MAX ? (int)number : 0;
}

/* What is typed into `srun --pty bash` inherits the variables of its step, but is no task of it.
 * The tasks of a further srun may inherit SLURM_PTY_PORT too, but have no terminal. */
static bool is_in_slurms_shell(void) {
    if (!getenv("SLURM_PTY_PORT") || number_in("SLURM_TASK_PID") == getpid()) return false;
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal >= 0) close(terminal);
    return terminal >= 0;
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
    if (!dc_plugin_find(ctx, module_name, path))
        return "there is no libdetc_mpi.so beside the program; install MPI and build again, "
               "or " DC_ADVICE_FORK;
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    dc_mpi_start_fn *start_mpi = module ? (dc_mpi_start_fn *)dlsym(module, "dc_mpi_start") : NULL;
    if (!start_mpi) return dlerror();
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
    if (!dc_plugin_find(ctx, module_name, path)) return versions;
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    dc_mpi_describe_fn *describe = module ? dlsym(module, "dc_mpi_describe") : NULL;
    if (describe)
        describe(&versions);
    else
        snprintf(versions.fault, sizeof versions.fault, "%s", dlerror());
    return versions;
}
