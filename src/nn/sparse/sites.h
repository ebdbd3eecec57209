/* The sites of sparse tensors, and the tables that link one list of them to another. All of it is
 * recorded on a tape, and lasts as long as that tape's tensors. */
#ifndef DC_NN_SPARSE_SITES_H
#define DC_NN_SPARSE_SITES_H

#include <detc/sparse.h>

#include "autograd/core/op.h"
#include "nn/sparse/sites_kernels.h"

enum { DC_LARGEST_SIDE = 1 << 30, DC_LARGEST_CAPACITY = 1 << 27 };

typedef struct dc_sites dc_sites;

/* Each row of `out` reads a row of `in` for each of the window's offsets. */
typedef struct {
    dc_sites *out, *in;
    dc_window window;
    bool in_is_fine;
} dc_link;

typedef struct dc_table {
    dc_link link;
    dc_tensor *rows;  /* int32 [offsets, out's capacity]: rows of `in`, or DC_NO_ROW */
    dc_tensor *order; /* for a GPU's convolutions, once one has needed it */
    struct dc_table *next;
} dc_table;

struct dc_sites {
    int axes, capacity;
    dc_site shape;
    dc_tensor *coordinates; /* [capacity] of dc_site; dc_no_site past the count */
    dc_tensor *count, *hash;
    dc_link origin;            /* that made them; its `in` is NULL if none did */
    dc_sites *children, *next; /* those whose origin they are */
    dc_table *tables;          /* whose rows they are */
};

/* Fails the context unless x is a sparse tensor of floats. */
bool dc_expect_sparse(dc_tape *t, const dc_op *op, const dc_tensor *x);
/* Marks y [capacity,C] as sparse, and returns it. */
dc_tensor *dc_on_sites(dc_tape *t, dc_tensor *y, dc_sites *sites);

/* Records an op that writes `count` candidates, and whose kernel is called for each. */
dc_tensor *dc_record_candidates(dc_tape *t, const dc_op *op, int64_t count, dc_tensors in,
                                dc_attrs attrs);
/* The `prepare` of such an op. */
size_t dc_prepare_candidates(dc_launch *k);
/* The sites among the candidates, on the grid of `unique`. NULL after an error. */
dc_sites *dc_sites_new(dc_tape *t, const dc_op *op, dc_unique unique, dc_tensor *candidates,
                       dc_tensor *count, int capacity);

/* Any of the lists may be NULL, as detc/sparse.h says; so may the size, for 1. */
dc_window dc_window_of(int axes, const int *size, const int *stride, const int *pad,
                       const int *dilation);
bool dc_expect_window(dc_tape *t, const dc_op *op, const dc_window *w);
/* The most coarse cells whose windows hold one fine cell. */
int dc_windows_over_a_cell(const dc_window *w);

/* The link from `in` to the sites that it reaches, which are made if they are new. `output_pad` is
 * for a transposed window, which leads to a finer grid. Check the tape before using the result. */
dc_link dc_link_through(dc_tape *t, const dc_op *op, dc_sites *in, dc_window window,
                        bool transposed, const int *output_pad, int capacity);
/* Links the sites that are the same. */
dc_link dc_link_equal_sites(dc_sites *out, dc_sites *in);

static inline dc_link dc_link_reversed(dc_link link) {
    return (dc_link){link.in, link.out, link.window, !link.in_is_fine};
}

/* Made at the first call for a link. NULL after an error. */
dc_table *dc_table_of(dc_tape *t, dc_link link);
/* [1,n]: the row among `sites` of each candidate. */
dc_tensor *dc_rows_of_candidates(dc_tape *t, const dc_sites *sites, dc_tensor *candidates);

#endif
