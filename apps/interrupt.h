/* Signals as requests to save and stop. */
#ifndef DC_APPS_INTERRUPT_H
#define DC_APPS_INTERRUPT_H

#include <stdbool.h>

/* From a keyboard, a scheduler, a terminal that has gone or a limit on CPU time. Ends with 0. */
extern const int cli_stop_signals[];

/* The signals are caught from the first call on. Until then there is nothing to save, and they end
 * the process at once, as does a second Ctrl-C. */
bool cli_is_interrupted(void);
/* The status to exit with: 128 and the signal's number, or SIGTERM's if it went to another rank. */
int cli_interrupted_status(void);

#endif
