/* Clocks, the locale, aligned memory, and what a process knows of itself. */
#ifndef DC_BASE_OS_SYSTEM_H
#define DC_BASE_OS_SYSTEM_H

#include <time.h>

#include "base/os/disk.h"

/* Seconds from an arbitrary start; it never runs backwards. */
double dc_seconds(void);
/* A signal may cut it short. */
void dc_sleep(double seconds);
/* Now, in the user's time zone. */
struct tm dc_local_time(void);

/* Numbers in files have a decimal point, whatever locale the host program has set. */

typedef struct dc_locale *dc_locale;
/* Puts this thread in the C locale. Returns what it had, for dc_c_locale_end. */
dc_locale dc_c_locale_begin(void);
void dc_c_locale_end(dc_locale previous);

/* `alignment` is a power of two, from a pointer's size up. NULL when memory has run out. */
void *dc_aligned_alloc(size_t alignment, size_t size);
void dc_aligned_free(void *memory);

int dc_process_id(void);
/* Cut to fit, or "" if it is unknown. */
void dc_host_name(char *name, size_t size);
/* Whether the process belongs to a terminal, wherever its output goes. */
bool dc_has_terminal(void);
/* The running program's file, or "" if it is unknown. */
void dc_program_path(char path[DC_PATH_SIZE]);
/* A variable of the environment that holds a path, in UTF-8. False if it is unset or empty. */
bool dc_path_variable(const char *name, char path[DC_PATH_SIZE]);
bool dc_home_folder(char path[DC_PATH_SIZE]);

#endif
