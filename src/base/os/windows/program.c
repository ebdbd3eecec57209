#include "base/os/program.h"

#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/os/windows/native.h"

#include <shellapi.h>

typedef struct {
    char **items; /* a NULL follows the last */
    size_t count, capacity;
    dc_ctx *ctx;
    dc_pool pool;
} word_list;

static void add_word(word_list *words, int start_length, const char *start, const wchar_t *rest) {
    const int size = WideCharToMultiByte(CP_UTF8, 0, rest, -1, NULL, 0, NULL, NULL);
    char *word = dc_pool_alloc(words->ctx, &words->pool, start_length + size, 1);
    if (!word ||
        !dc_grow(words->ctx, &words->items, &words->capacity, words->count + 2, sizeof word))
        return;
    memcpy(word, start, start_length);
    WideCharToMultiByte(CP_UTF8, 0, rest, -1, word + start_length, size, NULL, NULL);
    words->items[words->count++] = word;
}

/* As in a POSIX shell, the last word stays if it matches nothing. */
static void expand_last(word_list *words) {
    const char *word = words->items[words->count - 1], *name = dc_base_name(word);
    wchar_t pattern[DC_WIDE_SIZE];
    if (!strpbrk(name, "*?") || !dc_to_wide_path(word, pattern)) return;
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(pattern, &found);
    if (search == INVALID_HANDLE_VALUE) return;
    const size_t place = words->count - 1;
    do {
        if (found.cFileName[0] != L'.') add_word(words, (int)(name - word), word, found.cFileName);
    } while (FindNextFileW(search, &found));
    FindClose(search);
    if (words->count == place + 1) return;
    memmove(words->items + place, words->items + place + 1, (words->count - place) * sizeof word);
    words->count--;
}

/* main's own are in the user's code page, which lacks most of Unicode. These last to the end. */
char **dc_program_arguments(char **argv) {
    static word_list words;
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    words.ctx = dc_ctx_new();
    for (int i = 0; wide && i < count && dc_ok(words.ctx); i++) {
        add_word(&words, 0, "", wide[i]);
        if (dc_ok(words.ctx)) expand_last(&words);
    }
    LocalFree(wide);
    return words.count && dc_ok(words.ctx) ? words.items : argv;
}

void dc_program_restart(char **argv, const char *variable, const char *value) {
    (void)argv, (void)variable, (void)value;
}

static HANDLE handle_of(FILE *stream) {
    return _fileno(stream) >= 0 ? dc_handle_of(_fileno(stream)) : INVALID_HANDLE_VALUE;
}

static UINT code_page_before;

/* The console is the shell's too. */
static void restore_console(void) {
    if (code_page_before) SetConsoleOutputCP(code_page_before);
}

/* Windows has no buffering by lines, but writes each printf whole. */
void dc_program_prepare_streams(void) {
    FILE *const streams[] = {stdin, stdout, stderr};
    for (int i = 0; i < 3; i++)
        if (_fileno(streams[i]) >= 0) _setmode(_fileno(streams[i]), _O_BINARY);
    setvbuf(stdout, NULL, _IONBF, 0);
    setvbuf(stderr, NULL, _IONBF, 0);
    code_page_before = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    atexit(restore_console);
}

/* Nothing else makes a write to a pipe fail. */
bool dc_program_lost_a_reader(void) {
    return GetFileType(handle_of(stdout)) == FILE_TYPE_PIPE;
}

void dc_program_set_name(const char *name) {
    (void)name;
}

void dc_set_variable(const char *name, const char *value) {
    wchar_t wide_name[DC_WIDE_SIZE], wide_value[DC_WIDE_SIZE];
    if (dc_to_wide(name, wide_name) && dc_to_wide(value, wide_value))
        _wputenv_s(wide_name, wide_value);
}

/* A console takes escape codes once it is asked to. */
bool dc_is_terminal(FILE *stream) {
    DWORD mode;
    return GetConsoleMode(handle_of(stream), &mode) &&
           SetConsoleMode(handle_of(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

int dc_terminal_width(FILE *stream) {
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo(handle_of(stream), &screen)) return 0;
    return screen.srWindow.Right - screen.srWindow.Left + 1;
}

static bool (*stop_handler)(int number);

/* When the window is closed, Windows ends the process as soon as this returns, or after five
 * seconds. */
static BOOL WINAPI on_console_event(DWORD event) {
    const int number = event == CTRL_C_EVENT       ? DC_SIGNAL_INTERRUPT
                       : event == CTRL_BREAK_EVENT ? DC_SIGNAL_TERM
                                                   : DC_SIGNAL_HANGUP;
    if (!stop_handler(number)) {
        restore_console();
        return FALSE;
    }
    if (number == DC_SIGNAL_HANGUP) Sleep(INFINITE);
    return TRUE;
}

void dc_catch_stop_signals(bool (*handler)(int number)) {
    stop_handler = handler;
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

/* These are for a parent, and base/os/children.h makes none here. */

void dc_signals_hold(void) {}

void dc_signals_release(void) {}

int dc_signals_await(void) {
    return 0;
}
