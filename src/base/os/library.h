/* Shared libraries that are loaded while the program runs. None is ever unloaded. */
#ifndef DC_BASE_OS_LIBRARY_H
#define DC_BASE_OS_LIBRARY_H

#include "base/os/disk.h"

#ifdef _WIN32
#define DC_LIBRARY_FILE(name) name ".dll"
#define DC_CUDA_DRIVER "nvcuda.dll"
#define DC_NVML_LIBRARY "nvml.dll"
#else
#define DC_LIBRARY_FILE(name) "lib" name ".so"
#define DC_CUDA_DRIVER "libcuda.so.1"
#define DC_NVML_LIBRARY "libnvidia-ml.so.1"
#endif

/* By its path, or by its name where the system looks. NULL on failure. */
void *dc_library_open(const char *file);
/* The same, and libraries that are loaded later can use its symbols. */
void *dc_library_open_global(const char *file);
/* NULL if there is no such symbol. Accepts NULL. */
void *dc_library_symbol(void *library, const char *name);
/* Why the last of those calls failed in this thread. */
const char *dc_library_error(void);
/* The file that holds detc's code: the shared library, or else what has linked the archive. */
void dc_library_own_path(char path[DC_PATH_SIZE]);

#endif
