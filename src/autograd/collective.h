/* Ops in which every rank takes part. A plan that holds one runs without a graph. */
#ifndef DC_AUTOGRAD_COLLECTIVE_H
#define DC_AUTOGRAD_COLLECTIVE_H

#include <detc/ranks.h>

#include "autograd/tape.h"

/* Ends the job if the tape has an error, and a collective op at node `first` or later: the other
 * ranks are waiting in that op. */
void dc_abandon_collectives(const dc_tape *t, int first);

#endif
