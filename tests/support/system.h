/* What tests need of the system, beyond src/base/os. Each file in os/ has it for one system. */
#ifndef DC_TESTS_SYSTEM_H
#define DC_TESTS_SYSTEM_H

#include "base/os/disk.h"

/* For TEST_ONLY_IF. */
extern const bool test_on_windows;

/* NULL unsets it. */
void test_set_variable(const char *name, const char *value);
/* Makes a new folder among the temporary files. */
bool test_make_temporary_folder(char path[DC_PATH_SIZE]);
bool test_remove_empty_folder(const char *path);
/* The bytes that malloc has given out. */
size_t test_heap_in_use(void);
/* Gives the process a decimal comma. */
void test_use_decimal_comma(void);

#endif
