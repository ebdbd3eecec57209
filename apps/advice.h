/* The library's errors and notes, in the words of the command line. */
#ifndef DC_APPS_ADVICE_H
#define DC_APPS_ADVICE_H

#include "base/context.h"

typedef struct {
    char text[2 * DC_MESSAGE_SIZE];
} cli_message;

/* The message, with a command's flag for each phrase of base/advice.h. */
cli_message cli_reword(const char *message);

#endif
