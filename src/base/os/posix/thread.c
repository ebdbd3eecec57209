#include "base/os/thread.h"

int dc_thread_start(dc_thread *thread, void *(*run)(void *), void *argument) {
    return pthread_create(thread, NULL, run, argument);
}

void dc_thread_join(dc_thread thread) {
    pthread_join(thread, NULL);
}

void dc_thread_detach(dc_thread thread) {
    pthread_detach(thread);
}

void dc_mutex_init(dc_mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

void dc_mutex_lock(dc_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

void dc_mutex_unlock(dc_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

void dc_condition_init(dc_condition *condition) {
    pthread_cond_init(condition, NULL);
}

void dc_condition_wait(dc_condition *condition, dc_mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

void dc_condition_signal(dc_condition *condition) {
    pthread_cond_signal(condition);
}

void dc_condition_broadcast(dc_condition *condition) {
    pthread_cond_broadcast(condition);
}

void dc_call_once(dc_once *once, void (*function)(void)) {
    pthread_once(once, function);
}
