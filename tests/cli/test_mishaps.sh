#!/usr/bin/env bash
# A run keeps its work when it loses its terminal, its reader or its images.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"

short=(--set log_period=1)
long=("${short[@]}" --set total_epochs=100000 --set save_ckpt_period=100000)
train alone whole "${short[@]}"
expect_text whole.txt "epoch[1][5/5]"

expect_resumable() {
    [ -s "$(cat "$1/last_checkpoint")" ] || fail "nothing was saved: $(cat "$log")"
}

# With no streams, and with a reader that has gone, it trains to the same bits.
detc alone train "$tiny" --work-dir closed "${short[@]}" <&- >&- 2>&-
mkfifo pipe
head -c 1 pipe >/dev/null &
detc alone train "$tiny" --work-dir piped "${short[@]}" >pipe 2>&1
for run in closed piped; do
    cmp $run/epoch_2.pt whole/epoch_2.pt
    ! grep -v '^{' $run/.lock $run/scalars.json || fail "the log went into $run"
done

for way in alone two; do
    start $way hung-$way "${long[@]}"
    kill -HUP "$job"
    finish
    expect_status 129
    expect_resumable hung-$way
done

trap '' HUP # as nohup does
start alone nohup "${long[@]}"
kill -HUP "$job"
lines=$(wc -l <"$log")
has_gone_on() { [ "$(wc -l <"$log")" -gt $((lines + 20)) ]; }
until_job has_gone_on
kill -TERM "$job"
finish
expect_status 143
trap - HUP

# A lost image ends the run after a save, from which it reaches an unbroken run's bits.
image=data/shapes/JPEGImages/$(head -1 data/shapes/ImageSets/Main/train.txt).jpg
for way in alone two; do
    start $way lost-$way "${long[@]}"
    mv "$image" away.jpg
    finish
    expect_status 1
    expect_text "$log" "$image: cannot open"
    expect_resumable lost-$way
    mv away.jpg "$image"
    epochs=$(($(sed -En 's/.*epoch\[([0-9]+)\].*/\1/p' "$log" | tail -1) + 1))
    train $way lost-$way --resume "${long[@]}" --set total_epochs=$epochs
    train $way kept-$way "${long[@]}" --set total_epochs=$epochs
    cmp lost-$way/epoch_$epochs.pt kept-$way/epoch_$epochs.pt
done

# With skip_bad_images it goes on, but not without most of them.
start alone skipping "${long[@]}" --set data.skip_bad_images=true
rm "$image"
has_skipped_thrice() { [ "$(grep -c "$image.*a blank image stands in" "$log")" -ge 3 ]; }
until_job has_skipped_thrice
mv data/shapes/JPEGImages away
finish
expect_status 1
expect_text "$log" "too many images have been lost"
expect_resumable skipping
