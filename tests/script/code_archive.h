/* Makes a TorchScript file of code alone, for tests and for the fuzzer. */
#ifndef DC_TESTS_CODE_ARCHIVE_H
#define DC_TESTS_CODE_ARCHIVE_H

#include <stdlib.h>

#include "base/os/disk.h"
#include "io/torch/zip.h"
#include "script/script.h"

/* `code` defines the class Net, whose object has no attributes. NULL with an error. */
static inline dc_script *open_code(dc_ctx *ctx, dc_device *device, const void *code, size_t size) {
    static const char module[] = "\x80\002c__torch__\nNet\n)\x81}b.", constants[] = "\x80\2).";
    dc_memory_stream memory;
    if (!dc_memory_stream_open(&memory)) abort();
    dc_zip_writer zip = {ctx, .stream = memory.stream};
    dc_zip_write(&zip, "net/data.pkl", module, sizeof module - 1);
    dc_zip_write(&zip, "net/constants.pkl", constants, sizeof constants - 1);
    dc_zip_write(&zip, "net/code/__torch__.py", code, size);
    dc_zip_finish(&zip);
    char *bytes = dc_memory_stream_close(&memory);
    dc_script *script = dc_script_open_memory(device, "net.pt", bytes, memory.size);
    free(bytes);
    return script;
}

#endif
