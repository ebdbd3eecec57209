#include "support/system.h"

#include <locale.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/test.h"

const bool test_on_windows = false;

void test_set_variable(const char *name, const char *value) {
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

bool test_make_temporary_folder(char path[DC_PATH_SIZE]) {
    const char *root = getenv("TMPDIR");
    snprintf(path, DC_PATH_SIZE, "%s/detc-XXXXXX", root ? root : "/tmp");
    return mkdtemp(path) != NULL;
}

bool test_remove_empty_folder(const char *path) {
    return rmdir(path) == 0;
}

size_t test_heap_in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Few machines have such a locale installed, so this writes one in glibc's format. */
void test_use_decimal_comma(void) {
    static const struct {
        uint32_t magic, count, offsets[6], wide_point, wide_separator;
        char strings[12];
    } numeric = {0x20031115 ^ LC_NUMERIC, 6, {40, 41, 41, 32, 36, 42}, ',', 0, ",\0UTF-8"};
    test_write_bytes("locales/comma/LC_NUMERIC", &numeric, sizeof numeric);
    setenv("LOCPATH", test_path("locales"), 1);
    setlocale(LC_NUMERIC, "comma");
    unsetenv("LOCPATH");
}
