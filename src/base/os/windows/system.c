#include "base/os/system.h"

#include <locale.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/windows/native.h"

double dc_seconds(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
}

void dc_sleep(double seconds) {
    Sleep((DWORD)(1000 * seconds));
}

struct tm dc_local_time(void) {
    time_t now = time(NULL);
    struct tm local = {0};
    localtime_s(&local, &now);
    return local;
}

struct dc_locale {
    int sharing; /* whether the thread had a locale of its own */
    char name[];
};

dc_locale dc_c_locale_begin(void) {
    const char *name = setlocale(LC_ALL, NULL);
    dc_locale previous = name ? malloc(sizeof *previous + strlen(name) + 1) : NULL;
    if (!previous) return NULL;
    strcpy(previous->name, name);
    previous->sharing = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    setlocale(LC_ALL, "C");
    return previous;
}

void dc_c_locale_end(dc_locale previous) {
    if (!previous) return;
    setlocale(LC_ALL, previous->name);
    _configthreadlocale(previous->sharing);
    free(previous);
}

void *dc_aligned_alloc(size_t alignment, size_t size) {
    return _aligned_malloc(size, alignment);
}

void dc_aligned_free(void *memory) {
    _aligned_free(memory);
}

int dc_process_id(void) {
    return (int)GetCurrentProcessId();
}

void dc_host_name(char *name, size_t size) {
    wchar_t wide[256];
    char text[DC_PATH_SIZE] = "";
    DWORD length = ARRAYSIZE(wide);
    if (GetComputerNameExW(ComputerNameDnsHostname, wide, &length)) dc_from_wide(wide, text);
    snprintf(name, size, "%s", text);
}

bool dc_has_terminal(void) {
    return GetConsoleCP() != 0;
}

void dc_program_path(char path[DC_PATH_SIZE]) {
    wchar_t wide[DC_WIDE_SIZE] = L"";
    GetModuleFileNameW(NULL, wide, DC_WIDE_SIZE);
    dc_from_wide_path(wide, path);
}

bool dc_path_variable(const char *name, char path[DC_PATH_SIZE]) {
    wchar_t wide_name[DC_WIDE_SIZE], value[DC_WIDE_SIZE] = L"";
    if (dc_to_wide(name, wide_name)) GetEnvironmentVariableW(wide_name, value, DC_WIDE_SIZE);
    return dc_from_wide_path(value, path) && *path;
}

bool dc_home_folder(char path[DC_PATH_SIZE]) {
    return dc_path_variable("USERPROFILE", path);
}
