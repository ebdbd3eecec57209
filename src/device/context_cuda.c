/* The driver, not the runtime, is asked what is current. The runtime answers "GPU 0" for a thread
 * that has none, and to go back to that would take memory there. */

#include "device/gpu.h"

#include "base/os/library.h"
#include "base/os/thread.h"

static int (*get_current)(void **context);
static int (*set_current)(void *context);

/* The driver stays loaded, as the runtime would keep it. */
static void find_driver(void) {
    void *driver = dc_library_open(DC_CUDA_DRIVER);
    if (!driver) return;
    set_current = (int (*)(void *))dc_library_symbol(driver, "cuCtxSetCurrent");
    if (set_current) get_current = (int (*)(void **))dc_library_symbol(driver, "cuCtxGetCurrent");
}

void *dc_gpu_enter(int gpu) {
    static dc_once once = DC_ONCE_INIT;
    dc_call_once(&once, find_driver);
    void *before = NULL;
    if (get_current && get_current(&before) != 0) before = NULL; /* CUDA has not started */
    cudaSetDevice(gpu); /* if it fails, so does the device's next call, with a message */
    cudaGetLastError(); /* or an old failure would be blamed on the next kernel */
    return before;
}

void dc_gpu_leave(void *before) {
    if (get_current) set_current(before);
}
