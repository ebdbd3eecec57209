#ifndef DC_SCRIPT_OPTIONS_H
#define DC_SCRIPT_OPTIONS_H

#include "script/code/syntax.h"

/* What detc lacks of the options that a linked call spells out as constants, as a trace does; or
 * NULL. The op itself checks those that the code computes. */
const char *dc_lacking_option(const dc_syntax *call);

#endif
