/* Threads, and what they wait with. Mutexes and conditions need no freeing. */
#ifndef DC_BASE_OS_THREAD_H
#define DC_BASE_OS_THREAD_H

#ifdef _WIN32
/* Each is a pointer, so that windows.h need not be included. */
typedef void *dc_thread, *dc_mutex, *dc_condition, *dc_once;
#define DC_MUTEX_INIT 0
#define DC_ONCE_INIT 0
#else
#include <pthread.h>
typedef pthread_t dc_thread;
typedef pthread_mutex_t dc_mutex;
typedef pthread_cond_t dc_condition;
typedef pthread_once_t dc_once;
#define DC_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define DC_ONCE_INIT PTHREAD_ONCE_INIT
#endif

/* Returns 0, or a value of errno. */
int dc_thread_start(dc_thread *thread, void *(*run)(void *), void *argument);
void dc_thread_join(dc_thread thread);
void dc_thread_detach(dc_thread thread);

/* Or initialise it with DC_MUTEX_INIT. */
void dc_mutex_init(dc_mutex *mutex);
void dc_mutex_lock(dc_mutex *mutex);
void dc_mutex_unlock(dc_mutex *mutex);

void dc_condition_init(dc_condition *condition);
/* It may also return for no reason. */
void dc_condition_wait(dc_condition *condition, dc_mutex *mutex);
void dc_condition_signal(dc_condition *condition);
void dc_condition_broadcast(dc_condition *condition);

/* The first caller runs the function, and the others wait for it. */
void dc_call_once(dc_once *once, void (*function)(void));

#endif
