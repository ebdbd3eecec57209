#include "video/sources.h"

#include <stdlib.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/dataset/listing.h"

enum { DEEPEST = 64 };

static bool has_video_extension(const char *name) {
    static const char *const extensions[] = {
        ".mp4", ".m4v", ".mov",  ".3gp",  ".mkv",  ".webm", ".avi",  ".wmv",   ".asf",
        ".flv", ".mpg", ".mpeg", ".vob",  ".ts",   ".mts",  ".m2ts", ".mxf",   ".ogv",
        ".dv",  ".dav", ".y4m",  ".h264", ".h265", ".hevc", ".264",  ".mjpeg", ".mjpg"};
    for (int i = 0; i < DC_COUNT(extensions); i++)
        if (dc_has_extension(name, extensions[i])) return true;
    return false;
}

/* For a name that says nothing, such as that of an upload: MP4's, Matroska's and AVI's marks. */
static bool starts_as_video(const char *path) {
    char head[12] = "";
    FILE *file = dc_is_file(path) ? dc_os_fopen(path, "r") : NULL;
    if (!file) return false;
    bool is_long = fread(head, sizeof head, 1, file) == 1;
    fclose(file);
    return is_long &&
           (memcmp(head + 4, "ftyp", 4) == 0 || memcmp(head, "\x1A\x45\xDF\xA3", 4) == 0 ||
            memcmp(head + 8, "AVI ", 4) == 0);
}

static bool is_video_file(const char *word) {
    if (dc_is_folder(word)) return false;
    return strcmp(word, "-") == 0 || has_video_extension(word) || dc_has_extension(word, ".gif") ||
           (dc_file_kind_of(word) != DC_FILE_IMAGE && starts_as_video(word));
}

bool cli_videos_add(dc_ctx *ctx, cli_videos *videos, const char *word) {
    const dc_video_source source = dc_video_source_of(ctx, &videos->pool, word);
    if (source.kind == DC_VIDEO_FILE && !is_video_file(word)) return false;
    if (source.kind == DC_VIDEO_FILE) dc_protect(ctx, strcmp(word, "-") == 0 ? "/dev/stdin" : word);
    if (dc_grow(ctx, &videos->items, &videos->capacity, (size_t)videos->count + 1, sizeof source))
        videos->items[videos->count++] = source;
    return true;
}

void cli_videos_release(cli_videos *videos) {
    free(videos->items);
    dc_pool_release(&videos->pool);
    *videos = (cli_videos){0};
}

static bool count_videos(void *count, const dc_walked_folder *folder) {
    for (int i = 0; i < folder->file_count && !folder->is_repeat; i++)
        *(int *)count += has_video_extension(folder->files[i]);
    return !folder->is_repeat;
}

void cli_note_videos_in(dc_ctx *ctx, const char *folder) {
    dc_ctx *quiet = dc_ctx_new(); /* the walk for images has said what there is to say */
    int count = 0;
    if (quiet) dc_walk(quiet, folder, DEEPEST, count_videos, &count);
    dc_ctx_free(quiet);
    if (count)
        dc_note(ctx,
                "%s: passing over %d video%s, as a folder stands for its images; name each video",
                folder, count, count == 1 ? "" : "s");
}

static const char *stem_of(dc_ctx *ctx, dc_pool *pool, const dc_video_source *source) {
    const char *path = source->name;
    if (source->kind == DC_VIDEO_URL)
        path = strchr(path + strcspn(path, "/") + 2, '/');
    else if (strcmp(path, "-") == 0)
        path = "";
    const char *base = path ? dc_base_name(path) : "", *dot = strrchr(base, '.');
    int length = dot ? (int)(dot - base) : (int)strlen(base);
    return length ? dc_pool_format(ctx, pool, "%.*s", length, base) : "stream";
}

const char **cli_videos_drawn_paths(dc_ctx *ctx, cli_videos *videos, const char *folder) {
    const char **stems = dc_pool_alloc(ctx, &videos->pool, videos->count, sizeof *stems);
    for (int i = 0; stems && i < videos->count; i++)
        stems[i] = stem_of(ctx, &videos->pool, &videos->items[i]);
    return dc_ok(ctx) ? dc_video_paths(ctx, &videos->pool, stems, videos->count, folder) : NULL;
}
