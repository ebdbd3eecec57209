#include "support/system.h"

#include <locale.h>
#include <stdlib.h>

#include "base/os/windows/native.h"

const bool test_on_windows = true;

void test_set_variable(const char *name, const char *value) {
    wchar_t wide_name[DC_WIDE_SIZE], wide_value[DC_WIDE_SIZE];
    if (dc_to_wide(name, wide_name) && dc_to_wide(value ? value : "", wide_value))
        _wputenv_s(wide_name, wide_value);
}

bool test_make_temporary_folder(char path[DC_PATH_SIZE]) {
    wchar_t root[MAX_PATH + 1];
    char folder[DC_PATH_SIZE];
    if (!GetTempPathW(MAX_PATH + 1, root) || !dc_from_wide_path(root, folder)) return false;
    for (int number = 0; number < 1000; number++) {
        snprintf(path, DC_PATH_SIZE, "%.2000sdetc-%lu-%d", folder, GetCurrentProcessId(), number);
        if (dc_os_mkdir(path)) return true;
    }
    return false;
}

bool test_remove_empty_folder(const char *path) {
    wchar_t wide[DC_WIDE_SIZE];
    return dc_to_wide_path(path, wide) && RemoveDirectoryW(wide);
}

size_t test_heap_in_use(void) {
    HANDLE heap = GetProcessHeap();
    size_t total = 0;
    HeapLock(heap);
    for (PROCESS_HEAP_ENTRY block = {0}; HeapWalk(heap, &block);)
        if (block.wFlags & PROCESS_HEAP_ENTRY_BUSY) total += block.cbData;
    HeapUnlock(heap);
    return total;
}

void test_use_decimal_comma(void) {
    setlocale(LC_NUMERIC, "de-DE");
}
