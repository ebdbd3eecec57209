#!/usr/bin/env bash
# detc detect on videos that the ffmpeg program makes. A frame must give what the picture that
# ffmpeg takes from it gives, with a barely trained model whose boxes depend on every pixel.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
[ -e "$build/libdetc_video.so" ] || skip "detc was built without FFmpeg"
command -v ffmpeg >/dev/null || skip "there is no ffmpeg program"
unset http_proxy
train alone w --set total_epochs=1 --set model.rcnn_head.test_opts.score_thr=0
command=("$build/detc" detect "$PWD/w/epoch_1.pt" --score 0)
[ "$device" = cpu ] || command+=(--gpu "$device")

detect() { "${command[@]}" "$@"; }
ff() { ffmpeg -nostdin -y -v error "$@"; }

# pattern SIZE FRAMES ARGUMENT...: a moving test card.
pattern() {
    ff -f lavfi -i "testsrc=s=$1:r=10" -frames:v "${@:2}"
}

# probe FILE KEY,KEY..
probe() {
    ffprobe -v error -count_frames -select_streams v -show_entries "stream=$2" -of csv=p=0 "$1"
}

expect_equal() {
    [ "$1" = "$2" ] || fail "got \"$1\", not \"$2\", at line ${BASH_LINENO[0]}"
}

# frames_in FILE: how many frames have rows. It must be JSON.
frames_in() {
    python3 -c 'import json, sys; print(len({r["frame"] for r in json.load(sys.stdin)}))' <"$1"
}

# The rows on standard input, without their files and with a picture's number as its frame.
rows() {
    sed -E 's/"file": "[^"]*\/0*([0-9]+)\.png"/"frame": \1/; s/"file": "[^"]*", //'
}

# expect_as_pictures VIDEO [FFMPEG_OPTION]...
expect_as_pictures() {
    rm -rf frames && mkdir frames
    ff -i "$1" -sws_flags bilinear+accurate_rnd+full_chroma_int -pix_fmt rgb24 -vsync 0 "${@:2}" \
        -start_number 0 frames/%03d.png
    detect frames --json 2>/dev/null | rows >expected.json
    detect "$1" --json --draw out >found.json 2>notes.txt || fail "$1: $(cat notes.txt)"
    rows <found.json | cmp - expected.json || fail "$1 does not give what its pictures do"
    expect_text found.json '"frame": 1, "label": '
    ! grep note: notes.txt || fail "$1 is sound"
}

echo "Frames come in order, sound is passed over, and the drawn video is as long"
ff -f lavfi -i testsrc=s=96x64:r=10:d=3 -f lavfi -i sine=d=4 -pix_fmt yuv420p -g 10 \
    -movflags +faststart clip.mp4
expect_as_pictures clip.mp4
cp found.json clip.json
expect_text clip.json '{"file": "clip.mp4", "frame": 29, "label": "'
expect_equal "$(probe out/clip.mp4 codec_name,width,height,duration,nb_read_frames)" \
    h264,96,64,3.000000,30
detect clip.mp4 --score 1 --draw plain >table.txt 2>/dev/null
grep -qE '^clip.mp4 +29 +-$' table.txt || fail "no row for an empty frame: $(cat table.txt)"
! cmp -s plain/clip.mp4 out/clip.mp4 || fail "no box was drawn"

echo "Phones' videos are turned upright"
pattern 96x64 2 -c:v png flat.mov
# with_matrix A B C D: flat.mov with that display matrix, as turned.mov.
with_matrix() {
    python3 - "$@" <<'END'
import struct, sys
data = bytearray(open("flat.mov", "rb").read())
a, b, c, d = (int(word) << 16 for word in sys.argv[1:])
struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
open("turned.mov", "wb").write(data)
END
}
for case in "0 1 -1 0:64,96" "0 -1 1 0:64,96" "-1 0 0 -1:96,64" "-1 0 0 1:96,64"; do
    read -ra matrix <<<"${case%:*}"
    with_matrix "${matrix[@]}"
    expect_as_pictures turned.mov
    expect_equal "$(probe out/turned.mp4 width,height)" "${case#*:}"
done

echo "Odd sizes, 10 bits, and a file with no extension"
pattern 97x63 2 -c:v ffv1 -pix_fmt yuv420p10le -f matroska odd
expect_as_pictures odd
expect_equal "$(probe out/odd.mp4 width,height)" 98,64

# expect_colour VIDEO FRAME X Y RED GREEN BLUE
expect_colour() {
    local found i wanted=("${@:5}")
    read -ra found < <(ff -i "$1" -sws_flags accurate_rnd+full_chroma_int -frames:v 1 \
        -vf "select=eq(n\,$2),format=rgb24,crop=1:1:$3:$4" -f rawvideo - | od -An -tu1)
    for i in 0 1 2; do
        (((found[i] - wanted[i]) ** 2 <= 16)) || fail "$1 shows ${found[*]}, not ${wanted[*]}"
    done
}

echo "Colours last through each range and matrix"
for case in tv:bt709:bt709 pc:bt709:bt709 pc:bt601:bt470bg; do
    IFS=: read -r range weights tag <<<"$case"
    ff -f lavfi -i color=0x14E650:s=32x32,format=rgb24 -frames:v 1 -c:v ffv1 -pix_fmt yuv420p \
        -vf "scale=out_range=$range:out_color_matrix=$weights" -color_range "$range" \
        -colorspace "$tag" "$range-$tag.mkv"
done
detect ./*-bt*.mkv --score 1 --draw colours &>/dev/null
for name in tv-bt709 pc-bt709 pc-bt470bg; do expect_colour colours/$name.mp4 0 9 9 20 230 80; done

echo "The size changes on the way"
ff -f lavfi -i color=white:s=96x64:r=10 -frames:v 3 wide.h264
ff -f lavfi -i color=white:s=32x32:r=10 -frames:v 3 small.h264
cat wide.h264 small.h264 >both.h264
detect both.h264 --json --track 2>notes.txt | sed 's/"track": [0-9]*, //' >both.json
expect_text notes.txt "the size changes from 96 x 64 to 32 x 32 at frame 3"
diff <(grep -oP '"frame": 3, \K.*}' both.json) \
    <(detect small.h264 --json 2>/dev/null | grep -oP '"frame": 0, \K.*}')
detect both.h264 --score 1 --draw out &>/dev/null
expect_equal "$(probe out/both.mp4 width,height,duration,nb_read_frames)" 96,64,0.600000,6
expect_colour out/both.mp4 4 4 30 0 0 0
expect_colour out/both.mp4 4 48 30 255 255 255

echo "Uneven times and wide pixels are kept"
pattern 32x32 4 -vf 'setpts=N*N/10/TB,setsar=2' -vsync 0 -c:v ffv1 uneven.mkv
detect uneven.mkv --draw out &>/dev/null
expect_equal "$(ffprobe -v error -show_entries packet=pts_time -of csv=p=0 out/uneven.mp4 | xargs)" \
    "0.000000 0.100000 0.400000 0.900000"
expect_equal "$(probe out/uneven.mp4 sample_aspect_ratio)" 2:1

echo "--track adds a number to the same rows, and a still scene keeps its numbers"
detect clip.mp4 --json --track 2>/dev/null | sed -E 's/"track": [1-9][0-9]*, //' | cmp - clip.json
ff -loop 1 -i data/shapes/JPEGImages/000009.jpg -frames:v 6 -c:v png \
    -vf "drawbox=t=fill:enable='between(n,2,4)'" still.mov
detect still.mov --json --track --draw out >still.json 2>/dev/null
tracks_in() { grep -oP "\"frame\": $1, \"track\": \K\d+" still.json | xargs; }
expect_equal "$(tracks_in 0 | cut -d' ' -f1-5)" "1 2 3 4 5"
expect_equal "$(tracks_in 1)" "$(tracks_in 0)"
expect_equal "$(tracks_in 5 | cut -d' ' -f1)" 1
expect_error 2 "--track follows objects through a video" detect frames --track

echo "A cut file gives the frames that it has, and says so"
pattern 96x64 30 -c:v mjpeg whole.avi
pattern 96x64 30 -g 1 whole.mkv
pattern 96x64 30 -g 1 whole.ts
pattern 96x64 30 -pix_fmt gray whole.y4m
pattern 96x64 30 -g 1 -movflags +faststart whole.mp4
detect whole.{avi,mkv,ts,y4m,mp4} --draw out >/dev/null 2>notes.txt
! grep note: notes.txt || fail "these are whole"
ls out/whole{,-2,-3,-4,-5}.mp4 >/dev/null
for type in avi mkv ts y4m mp4; do
    head -c $(($(stat -c %s whole.$type) * 3 / 5 - 1)) whole.$type >cut.$type
    expect_error 0 "cut.$type: the video is cut short" detect cut.$type --json --draw out
    count=$(probe cut.$type nb_read_frames 2>/dev/null | sed -n '1s/,*$//p')
    ((count > 9 && count < 25)) || fail "ffprobe finds $count frames in cut.$type"
    expect_equal "$(frames_in stdout.txt),$(probe out/cut.mp4 nb_read_frames)" "$count,$count"
done

echo "What cannot be read is named and leaves no file, and the rest still run"
head -c 900 out/clip.mp4 >unfinished.mp4
ff -f lavfi -i sine=d=0.1 sound.mp4
printf 'ffconcat version 1.0\nfile clip.mp4\n' >list.mp4
: >empty.avi
expect_error 1 "5 of the inputs" detect {unfinished,sound,absent,list,clip}.mp4 empty.avi --json \
    --draw some
for text in "unfinished.mp4: the file is cut short" "sound.mp4: there is no video track" \
    "absent.mp4: cannot open" "list.mp4: cannot open as a video" "empty.avi: cannot open as a"; do
    expect_text stderr.txt "$text"
done
cmp stdout.txt clip.json
expect_equal "$(ls some)" clip.mp4
expect_error 1 "some: passing over 1 video" detect some

echo "No input is overwritten, and a failed write leaves the old file"
cp clip.mp4 copy
ln -s ../clip.mp4 frames/whole.mp4
expect_error 2 "would overwrite clip.mp4" detect clip.mp4 --draw .
expect_error 2 "would overwrite clip.mp4" detect whole.avi clip.mp4 --draw frames
cmp clip.mp4 copy
cp out/clip.mp4 copy
limited() (ulimit -f 1 && exec "${command[@]}" "$@" >/dev/null)
expect_error 1 "out/clip.mp4: cannot write: File too large" limited clip.mp4 --draw out
cmp out/clip.mp4 copy

echo "Standard input, and a URL, whose password is not shown"
detect whole.ts --json 2>/dev/null | rows >whole.json
detect - --json < <(cat whole.ts) 2>/dev/null | rows | cmp - whole.json
python3 "$root/tests/cli/video_server.py" 2>/dev/null &
server=$!
trap 'kill $server $job 2>/dev/null; rm -rf "$scratch"' EXIT
log=/dev/null
soon test -s port.txt
host=127.0.0.1:$(cat port.txt)
detect "http://me:secret@$host/whole.ts?key=secret" --json --draw net >net.json 2>notes.txt
rows <net.json | cmp - whole.json
expect_text net.json "{\"file\": \"http://$host/whole.ts\", "
expect_equal "$(probe net/whole.mp4 nb_read_frames)" 30
expect_error 1 "404 Not Found" detect "http://me:secret@$host/absent.ts"
! grep secret notes.txt stderr.txt || fail "the password is shown"

echo "A live stream skips frames while its reader is held up, and keeps their numbers"
pattern 32x32 300 -r 100 -c:v mjpeg -f mpjpeg camera.mjpg
detect "http://$host/live/camera.mjpg" --json 2>notes.txt |
    { read -r first && sleep 3 && echo "$first" && cat; } >live.json || fail "$(cat notes.txt)"
skipped=$(grep -oP '\d+(?= of 300 frames were skipped)' notes.txt) || fail "$(cat notes.txt)"
expect_equal "$(frames_in live.json)" $((300 - skipped))

echo "Ctrl-C leaves JSON and a video that plays, even if the source has gone silent"
pattern 32x32 80 -g 1 long.mkv
mkfifo pipe.mkv
exec 3<>pipe.mkv
head -c 60000 long.mkv >&3
for source in pipe.mkv "http://$host/silent/long.mkv"; do
    log=notes.txt
    : >stopped.json
    "${command[@]}" "$source" --json --draw stopped >stopped.json 2>$log &
    job=$!
    until_job grep -q '"frame": 5,' stopped.json
    kill -INT $job
    finish
    expect_status 130
    expect_equal "$(probe stopped/*.mp4 nb_read_frames)" "$(frames_in stopped.json)"
    rm stopped/*.mp4
    rmdir stopped
done

echo "A reader that goes away ends the work, unless a video is being drawn"
{ detect clip.mp4 --json --draw piped 2>/dev/null || true; } | true
expect_equal "$(probe piped/clip.mp4 nb_read_frames)" 30

echo "Only a video needs FFmpeg"
! ldd "$build/detc" "$build/libdetc.so" | grep -E 'libav(format|codec|util)' || fail "it is linked"
mkdir -p bare/bin
cp "$build/detc" bare/bin
command[0]=bare/bin/detc
detect frames &>/dev/null
expect_error 1 "install libavformat-dev" detect clip.mp4
sed 's/libavformat\.so/libnoformat.so/' "$build/libdetc_video.so" >bare/bin/libdetc_video.so
expect_error 1 "install the package ffmpeg" detect clip.mp4
