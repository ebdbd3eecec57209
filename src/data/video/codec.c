#include "data/video/codec.h"

#include <string.h>

#include "base/os/plugin.h"
#include "base/text/text.h"

static bool is_url(const char *word) {
    static const char *const schemes[] = {"rtsp://",  "rtsps://", "rtmp://", "rtmps://", "http://",
                                          "https://", "tcp://",   "udp://",  "rtp://",   "srt://"};
    for (int i = 0; i < DC_COUNT(schemes); i++)
        if (dc_starts_with(word, schemes[i])) return true;
    return false;
}

/* Without "user:password@", and without the query, which often holds a key. */
static const char *public_url(dc_ctx *ctx, dc_pool *pool, const char *url) {
    const char *authority = strstr(url, "://") + 3, *host = authority;
    for (const char *c = authority; *c && *c != '/' && *c != '?'; c++)
        if (*c == '@') host = c + 1;
    return dc_pool_format(ctx, pool, "%.*s%.*s", (int)(authority - url), url,
                          (int)strcspn(host, "?"), host);
}

dc_video_source dc_video_source_of(dc_ctx *ctx, dc_pool *pool, const char *word) {
    if (is_url(word)) return (dc_video_source){DC_VIDEO_URL, word, public_url(ctx, pool, word)};
    bool is_camera = dc_starts_with(word, "/dev/video") || dc_starts_with(word, "/dev/v4l/");
    return (dc_video_source){is_camera ? DC_VIDEO_CAMERA : DC_VIDEO_FILE, word, word};
}

const dc_video_codec *dc_video_codec_load(dc_ctx *ctx, const char *video) {
    char path[DC_PATH_SIZE];
    if (!dc_plugin_find(ctx, DC_LIBRARY_FILE("detc_video"), path)) {
        dc_fail(ctx, DC_ERR_IO,
                "%s: this detc has no video plugin, which needs FFmpeg; on Debian or Ubuntu, "
                "install the package detc-video, or install libavformat-dev, libavdevice-dev and "
                "libswscale-dev and build again",
                video);
        return NULL;
    }
    void *plugin = dc_library_open(path);
    const dc_video_codec *codec = dc_library_symbol(plugin, "dc_ffmpeg");
    if (!codec)
        dc_fail(ctx, DC_ERR_IO,
                "%s: video needs FFmpeg's libraries (%s); install the package ffmpeg", video,
                dc_library_error());
    return codec;
}
