#include "base/os/thread.h"

#include <errno.h>
#include <process.h>
#include <stdlib.h>

#include "base/os/windows/native.h"

_Static_assert(sizeof(dc_mutex) == sizeof(SRWLOCK) && sizeof(dc_once) == sizeof(INIT_ONCE) &&
                   sizeof(dc_condition) == sizeof(CONDITION_VARIABLE),
               "each is one pointer, which starts as NULL");

typedef struct {
    void *(*run)(void *);
    void *argument;
} task;

static unsigned __stdcall run_task(void *own) {
    const task t = *(task *)own;
    free(own);
    t.run(t.argument);
    return 0;
}

/* The stack is as large as on Linux, whatever the host program has chosen for its own. */
int dc_thread_start(dc_thread *thread, void *(*run)(void *), void *argument) {
    task *t = malloc(sizeof *t);
    if (!t) return ENOMEM;
    *t = (task){run, argument};
    *thread =
        (HANDLE)_beginthreadex(NULL, 8 << 20, run_task, t, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (*thread) return 0;
    free(t);
    return EAGAIN;
}

void dc_thread_join(dc_thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

void dc_thread_detach(dc_thread thread) {
    CloseHandle(thread);
}

void dc_mutex_init(dc_mutex *mutex) {
    InitializeSRWLock((SRWLOCK *)mutex);
}

void dc_mutex_lock(dc_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void dc_mutex_unlock(dc_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void dc_condition_init(dc_condition *condition) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void dc_condition_wait(dc_condition *condition, dc_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void dc_condition_signal(dc_condition *condition) {
    WakeConditionVariable((CONDITION_VARIABLE *)condition);
}

void dc_condition_broadcast(dc_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

static BOOL CALLBACK call(INIT_ONCE *once, void *function, void **result) {
    (void)once, (void)result;
    (*(void (**)(void))function)();
    return TRUE;
}

void dc_call_once(dc_once *once, void (*function)(void)) {
    InitOnceExecuteOnce((INIT_ONCE *)once, call, (void *)&function, NULL);
}
