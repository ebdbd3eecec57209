/* The driver, not the runtime, is asked what is current. The runtime answers "GPU 0" for a thread
 * that has none, and to go back to that would take memory there. */
#include <dlfcn.h>
#include <pthread.h>

#include "device/gpu.h"

static int (*get_current)(void **context);
static int (*set_current)(void *context);

/* The driver stays loaded, as the runtime would keep it. */
static void find_driver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) return;
    set_current = (int (*)(void *))dlsym(driver, "cuCtxSetCurrent");
    if (set_current) get_current = (int (*)(void **))dlsym(driver, "cuCtxGetCurrent");
}

void *dc_gpu_enter(int gpu) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_driver);
    void *before = NULL;
    if (get_current && get_current(&before) != 0) before = NULL; /* CUDA has not started */
    cudaSetDevice(gpu); /* if it fails, so does the device's next call, with a message */
    cudaGetLastError(); /* or an old failure would be blamed on the next kernel */
    return before;
}

void dc_gpu_leave(void *before) {
    if (get_current) set_current(before);
}
