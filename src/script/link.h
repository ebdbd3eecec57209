/* Finds the op for each call that `forward` may reach. */
#ifndef DC_SCRIPT_LINK_H
#define DC_SCRIPT_LINK_H

#include "script/archive.h"

/* Fails with a list of all that the code uses and detc lacks. */
void dc_script_link(dc_script_archive *a);

#endif
