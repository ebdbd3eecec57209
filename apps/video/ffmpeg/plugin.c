#include "video/ffmpeg/ffmpeg.h"

const dc_video_codec dc_ffmpeg = {
    .open = ff_open,
    .read = ff_read,
    .close = ff_close,
    .frame_new = ff_frame_new,
    .frame_free = ff_frame_free,
    .unpack = ff_unpack,
    .pack = ff_pack,
    .create = ff_create,
    .write = ff_write,
    .finish = ff_finish,
};
