/* Walks a script's code, and so records its ops. */
#ifndef DC_SCRIPT_INTERPRET_H
#define DC_SCRIPT_INTERPRET_H

#include "script/run.h"

/* Calls the module's `forward`. An input that is None, or is left off the end, takes its default.
 */
dc_value dc_script_interpret(dc_script_run *r, int count, const dc_value *inputs);

#endif
