/* The calls that reach the file system, named after POSIX's. Each that fails sets errno. Paths are
 * UTF-8, files are binary, and no child process inherits one. base/os/file.h and output.h are built
 * on these, and report their errors. */
#ifndef DC_BASE_OS_DISK_H
#define DC_BASE_OS_DISK_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { DC_PATH_SIZE = 4096, DC_STDIN = 0 };

/* Whether the character parts a path. On Windows a backslash does too. */
bool dc_is_slash(char c);
/* The length of what makes a path absolute: "/", or on Windows "C:/" too. Otherwise 0. */
int dc_root_length(const char *path);

typedef enum { DC_IS_UNKNOWN, DC_IS_FILE, DC_IS_FOLDER, DC_IS_LINK, DC_IS_DEVICE } dc_path_kind;

/* The same under all of a file's names. */
typedef struct {
    uint64_t device, number;
} dc_file_id;

typedef struct {
    dc_path_kind kind; /* a pipe counts as a device */
    int64_t size;
    dc_file_id id;
} dc_file_info;

bool dc_os_stat(const char *path, dc_file_info *info);
bool dc_os_lstat(const char *path, dc_file_info *info);
bool dc_os_fstat(int fd, dc_file_info *info);
/* Absolute, with forward slashes and without links. The file must exist. */
bool dc_os_realpath(const char *path, char real[DC_PATH_SIZE]);
/* False if the path is no symbolic link. */
bool dc_os_readlink(const char *path, char target[DC_PATH_SIZE]);
/* A device, a pipe, or a link such as /dev/stdout, which may lead to a plain file. */
bool dc_os_is_stream(const char *path);
/* Of a folder: whether files can be made in it. */
bool dc_os_is_writable(const char *path);

bool dc_os_mkdir(const char *path);
bool dc_os_unlink(const char *path);
/* A reader of `to` sees the old file or the new one. */
bool dc_os_rename(const char *from, const char *to);
/* A hard link. */
bool dc_os_link(const char *from, const char *to);
/* Does nothing if `from` does not exist. */
void dc_os_copy_permissions(const char *from, const char *to);

/* `mode` is "r", "w", "wx" or "a". */
FILE *dc_os_fopen(const char *path, const char *mode);
int dc_os_fileno(FILE *stream);
/* Returns the new position, or -1. */
int64_t dc_os_fseek(FILE *stream, int64_t offset, int whence);
/* Whether every write goes to the end, wherever the position is. */
bool dc_os_appends(FILE *stream);

typedef enum {
    DC_OPEN_TO_READ,
    DC_OPEN_TO_MAP,   /* the same, but it does not wait for a pipe's writer */
    DC_OPEN_TO_LOCK,  /* creates the file if need be */
    DC_OPEN_TO_APPEND /* the same, but not through a link */
} dc_open_mode;

/* These four return -1 on failure. */
int dc_os_open(const char *path, dc_open_mode mode);
int64_t dc_os_read(int fd, void *bytes, size_t size);
int64_t dc_os_write(int fd, const void *bytes, size_t size);
int64_t dc_os_lseek(int fd, int64_t offset, int whence);
/* Whether a read would not have to wait, after waiting for that up to `ms` milliseconds. */
bool dc_os_poll(int fd, int ms);
bool dc_os_ftruncate(int fd, int64_t size);
/* Held until the file is closed. Unless it waits, it fails with EWOULDBLOCK if another has it. */
bool dc_os_lock(int fd, bool waits);
void dc_os_close(int fd);

/* These wait until the disk has a file's bytes, a folder's names, and all that is below a folder.
 * Windows has no call for the last two: there, dc_os_rename waits instead. */
bool dc_os_fsync(int fd);
void dc_os_sync_names(const char *folder);
bool dc_os_sync_all(const char *folder);

/* For reading. It outlasts the descriptor. NULL on failure. */
void *dc_os_map(int fd, size_t size);
void dc_os_unmap(void *bytes, size_t size);

typedef struct dc_folder dc_folder;
typedef struct {
    const char *name;  /* it lasts until the next entry is read */
    dc_path_kind kind; /* some file systems do not say */
} dc_folder_entry;

/* NULL on failure. The two that follow accept that. */
dc_folder *dc_folder_open(const char *path);
/* In no order, and without "." and "..". False at the end. */
bool dc_folder_next(dc_folder *folder, dc_folder_entry *entry);
void dc_folder_close(dc_folder *folder);

/* A stream whose bytes end up in memory. It must not move while it is open. */
typedef struct {
    FILE *stream;
    char *bytes;
    size_t size;
} dc_memory_stream;

bool dc_memory_stream_open(dc_memory_stream *memory);
/* Returns `size` bytes and a NUL, for free(). NULL if the open or a write has failed. */
char *dc_memory_stream_close(dc_memory_stream *memory);

#endif
