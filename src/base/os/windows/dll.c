/* How detc.dll begins and ends. A program that links the archive takes nothing from this file. */
#include "base/os/windows/native.h"

/* The library is never unloaded, as OpenMP's idle threads outlast it. */
BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *reserved) {
    (void)reserved;
    const DWORD pin = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    return reason != DLL_PROCESS_ATTACH || GetModuleHandleExW(pin, (LPCWSTR)self, &self);
}

/* libgomp deletes its key when the DLL ends. Windows has killed the other threads by then, and one
 * may have held the lock that this would wait for. MinGW's linker sends the call here instead. */
int __wrap_pthread_key_delete(unsigned key) {
    (void)key;
    return 0;
}
