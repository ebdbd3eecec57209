/* What changes the whole process, and so is for the programs alone: arguments, signals and the
 * terminal. It is linked into them, and not into libdetc. */
#ifndef DC_BASE_OS_PROGRAM_H
#define DC_BASE_OS_PROGRAM_H

#include <stdbool.h>
#include <stdio.h>

/* Statuses are 128 and a signal's number, also on Windows. */
enum { DC_SIGNAL_HANGUP = 1, DC_SIGNAL_INTERRUPT = 2, DC_SIGNAL_PIPE = 13, DC_SIGNAL_TERM = 15 };

/* main's arguments, in UTF-8. On Windows, whose shells leave that to the program, a word with * or
 * ? becomes the files that it matches. */
char **dc_program_arguments(char **argv);
/* Starts the program afresh with the variable set, where a system can. Returns otherwise. */
void dc_program_restart(char **argv, const char *variable, const char *value);
/* Makes the standard streams pass bytes unchanged, and makes a failed write an error like any
 * other. Each line of standard output is written at once, so that a log that is piped keeps up. */
void dc_program_prepare_streams(void);
/* After a write has failed: whether that is because the reader of a pipe has gone. */
bool dc_program_lost_a_reader(void);
/* The name shows in ps and top. */
void dc_program_set_name(const char *name);
void dc_set_variable(const char *name, const char *value);

/* Whether the stream is a terminal that takes escape codes. */
bool dc_is_terminal(FILE *stream);
/* In columns, or 0 if it is unknown. */
int dc_terminal_width(FILE *stream);

/* Requests to stop come from a keyboard, a scheduler, a terminal that has gone or a limit on CPU
 * time. From now on each calls the handler, in any thread. If that returns false, the process ends
 * as it would have without one. */
void dc_catch_stop_signals(bool (*handler)(int number));

/* For a parent. From the first call on, requests to stop and the ends of children wait to be
 * awaited. A child makes the second call. */
void dc_signals_hold(void);
void dc_signals_release(void);
/* A request's number, or 0 if a child may have ended. */
int dc_signals_await(void);

#endif
