/* How the processes of a job talk: each with rank 0, on two channels that two threads may use at
 * once. No call fails. One whose peer has gone waits, until the watchdog ends the job. */
#ifndef DC_RANKS_LINK_H
#define DC_RANKS_LINK_H

#include "base/context.h"

typedef enum { DC_WORK_CHANNEL, DC_WATCH_CHANNEL, DC_CHANNELS } dc_channel;

typedef struct dc_link dc_link;
struct dc_link {
    int rank, count;
    int local_rank; /* among those on this machine */
    /* A message is received whole, with the size that it was sent with. */
    void (*send)(dc_link *link, dc_channel channel, int peer, const void *bytes, size_t size);
    void (*receive)(dc_link *link, dc_channel channel, int peer, void *bytes, size_t size);
    bool (*has_message)(dc_link *link, dc_channel channel, int peer);
    /* Every rank calls it, and gets the same sums. */
    void (*sum)(dc_link *link, float *values, size_t count);
    /* In a rank that has forked the others: whether one has ended, and how. Otherwise NULL. */
    bool (*has_ended)(dc_link *link, int peer, char *how, size_t size);
    /* Asks the launcher to kill the job. NULL where it does so once a rank fails. */
    void (*abort)(dc_link *link);
    void (*close)(dc_link *link); /* and frees */
};

/* A link for processes that are about to be forked. NULL with an error. */
dc_link *dc_socket_link_new(dc_ctx *ctx, int count);
/* As dc_fork. The child is that rank of the link. */
int dc_socket_link_fork(dc_link *link, int rank);
/* Both: this process is rank 0, and the call returns in the others too. */
dc_link *dc_forked_link_new(dc_ctx *ctx, int count);

/* How many processes mpirun or srun says that it started; 1 if neither did. */
int dc_mpi_launched_count(void);
/* The same for torchrun and the launchers like it, for which there is no link. */
int dc_torchrun_count(void);
/* Loads and starts MPI. NULL with an error. */
dc_link *dc_mpi_link_new(dc_ctx *ctx);

/* All "" where detc was built without MPI. */
typedef struct {
    char built[16];  /* the version of the standard */
    char found[128]; /* the same, and the library's name */
    char fault[256]; /* why the module cannot be loaded */
} dc_mpi_versions;
/* Loads MPI, but does not start it. */
dc_mpi_versions dc_mpi_find_versions(dc_ctx *ctx);

/* What the module that is linked to MPI exports, as dc_mpi_start. It returns NULL on success, and
 * otherwise what is wrong. */
typedef const char *dc_mpi_start_fn(dc_link **out);
/* And as dc_mpi_describe. */
typedef void dc_mpi_describe_fn(dc_mpi_versions *versions);

#endif
