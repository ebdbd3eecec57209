#include "base/os/system.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

double dc_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void dc_sleep(double seconds) {
    time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)(1e9 * (seconds - (double)whole))}, NULL);
}

struct tm dc_local_time(void) {
    time_t now = time(NULL);
    struct tm local = {0};
    localtime_r(&now, &local);
    return local;
}

dc_locale dc_c_locale_begin(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? (dc_locale)uselocale(plain) : NULL;
}

void dc_c_locale_end(dc_locale previous) {
    if (previous) freelocale(uselocale((locale_t)previous));
}

void *dc_aligned_alloc(size_t alignment, size_t size) {
    void *memory;
    return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

void dc_aligned_free(void *memory) {
    free(memory);
}

int dc_process_id(void) {
    return getpid();
}

void dc_host_name(char *name, size_t size) {
    memset(name, 0, size);
    gethostname(name, size - 1);
}

bool dc_has_terminal(void) {
    int terminal = dc_os_open("/dev/tty", DC_OPEN_TO_READ);
    if (terminal >= 0) close(terminal);
    return terminal >= 0;
}

void dc_program_path(char path[DC_PATH_SIZE]) {
    if (!dc_os_readlink("/proc/self/exe", path)) *path = '\0';
}

bool dc_path_variable(const char *name, char path[DC_PATH_SIZE]) {
    const char *value = getenv(name);
    snprintf(path, DC_PATH_SIZE, "%s", value ? value : "");
    return *path;
}

bool dc_home_folder(char path[DC_PATH_SIZE]) {
    return dc_path_variable("HOME", path);
}
