/* The link over MPI. An error in MPI ends the job, as is MPI's default. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "ranks/link.h"

enum { MOST_BYTES = 1 << 30 }; /* MPI counts with int */

static MPI_Comm world;  /* a copy, so that our messages never meet the program's own */
static int was_started; /* by the program, which then finishes MPI too */

static void send_all(dc_link *link, dc_channel channel, int peer, const void *bytes, size_t size) {
    (void)link;
    for (size_t done = 0; done < size; done += MOST_BYTES)
        MPI_Send((const char *)bytes + done, (int)DC_MIN(size - done, MOST_BYTES), MPI_BYTE, peer,
                 channel, world);
}

static void receive_all(dc_link *link, dc_channel channel, int peer, void *bytes, size_t size) {
    (void)link;
    for (size_t done = 0; done < size; done += MOST_BYTES)
        MPI_Recv((char *)bytes + done, (int)DC_MIN(size - done, MOST_BYTES), MPI_BYTE, peer,
                 channel, world, MPI_STATUS_IGNORE);
}

static bool has_message(dc_link *link, dc_channel channel, int peer) {
    (void)link;
    int found = 0;
    MPI_Iprobe(peer, channel, world, &found, MPI_STATUS_IGNORE);
    return found;
}

static void sum(dc_link *link, float *values, size_t count) {
    (void)link;
    MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_FLOAT, MPI_SUM, world);
}

static void abort_job(dc_link *link) {
    (void)link;
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void finish(dc_link *link) {
    (void)link;
    MPI_Comm_free(&world);
    if (!was_started) MPI_Finalize();
}

dc_mpi_start_fn dc_mpi_start;
const char *dc_mpi_start(dc_link **out) {
    static dc_link link = {.send = send_all,
                           .receive = receive_all,
                           .has_message = has_message,
                           .sum = sum,
                           .abort = abort_job,
                           .close = finish};
    if (link.count) return "this process has joined them before";
    int threads = MPI_THREAD_SINGLE;
    MPI_Initialized(&was_started);
    if (was_started)
        MPI_Query_thread(&threads);
    else
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &threads);
    if (threads != MPI_THREAD_MULTIPLE) return "this MPI lacks MPI_THREAD_MULTIPLE";
    MPI_Comm_dup(MPI_COMM_WORLD, &world);
    MPI_Comm_rank(world, &link.rank);
    MPI_Comm_size(world, &link.count);
    MPI_Comm machine;
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, link.rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &link.local_rank);
    MPI_Comm_free(&machine);
    *out = &link;
    return NULL;
}

dc_mpi_describe_fn dc_mpi_describe;
void dc_mpi_describe(dc_mpi_versions *versions) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int major = 0, minor = 0, length = 0;
    MPI_Get_version(&major, &minor);
    MPI_Get_library_version(library, &length);
    library[strcspn(library, ",\n")] = '\0';
    snprintf(versions->built, sizeof versions->built, "%d.%d", MPI_VERSION, MPI_SUBVERSION);
    snprintf(versions->found, sizeof versions->found, "%d.%d (%.90s)", major, minor, library);
}
