/* The system's clock, and the locale. */
#ifndef DC_BASE_OS_SYSTEM_H
#define DC_BASE_OS_SYSTEM_H

#include <locale.h>
#include <time.h>

/* Seconds from an arbitrary start; it never runs backwards. */
static inline double dc_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Numbers in files have a decimal point, whatever locale the host program has set. */

/* Puts this thread in the C locale. Returns what it had, for dc_c_locale_end. */
static inline locale_t dc_c_locale_begin(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : (locale_t)0;
}

static inline void dc_c_locale_end(locale_t previous) {
    if (previous) freelocale(uselocale(previous));
}

#endif
