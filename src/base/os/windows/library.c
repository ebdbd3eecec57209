#include "base/os/library.h"

#include "base/os/windows/native.h"

/* Never from the current folder, which may hold anybody's files. */
void *dc_library_open(const char *file) {
    wchar_t wide[DC_WIDE_SIZE];
    const bool is_path = dc_root_length(file) > 0;
    if (!(is_path ? dc_to_wide_path(file, wide) : dc_to_wide(file, wide))) return NULL;
    const DWORD beside_it = is_path ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
    return LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | beside_it);
}

void *dc_library_open_global(const char *file) {
    return dc_library_open(file);
}

void *dc_library_symbol(void *library, const char *name) {
    return library ? (void *)(uintptr_t)GetProcAddress(library, name) : NULL;
}

const char *dc_library_error(void) {
    switch (GetLastError()) {
    case ERROR_MOD_NOT_FOUND: return "a DLL is missing";
    case ERROR_PROC_NOT_FOUND: return "a DLL lacks a function, so it may be of another version";
    case ERROR_BAD_EXE_FORMAT: return "a DLL is damaged, or not for 64-bit Windows";
    default: return "a DLL cannot be loaded";
    }
}

void dc_library_own_path(char path[DC_PATH_SIZE]) {
    static const wchar_t here[] = L"";
    wchar_t wide[DC_WIDE_SIZE] = L"";
    HMODULE module;
    if (GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                               GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                           here, &module))
        GetModuleFileNameW(module, wide, DC_WIDE_SIZE);
    dc_from_wide_path(wide, path);
}
