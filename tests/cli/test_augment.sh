#!/usr/bin/env bash
# With mosaics, turns and both flips, runs resume bit for bit with any workers, and ranks agree.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"

key=data.train_transforms
run=(--set "$key"'={"img_scale": [[64, 40], [80, 64]], "color_jitter": {}, "flip_ratio": 0.5,
    "vertical_flip_ratio": 0.5, "quarter_turn_ratio": 0.5, "mosaic": {"prob": 0.7},
    "random_crop": {"crop_type": "relative_range", "crop_size": [0.7, 0.7]}}')

for way in alone two; do
    train $way $way "${run[@]}"
    mkdir broken-$way
    cp $way/epoch_1.pt broken-$way
    train $way broken-$way "${run[@]}" --resume --set data.train_workers=3
    expect_text broken-$way.txt "Resuming from"
    expect_weights $way/epoch_2.pt broken-$way/epoch_2.pt
done
train alone accumulated "${run[@]}" --set grad_accum=2
expect_weights two/epoch_2.pt accumulated/epoch_2.pt 1e-5

# A default that is spelt out is no change. The run's length is one, if it moves the mosaics' end.
train alone alone "${run[@]}" --resume --set total_epochs=3 --set $key.mosaic.min_bbox_size=2 \
    --set "$key.mosaic.scale_range=[0.5,1.5]"
! grep "but was" alone.txt || fail "nothing has changed"
train alone alone "${run[@]}" --resume --set total_epochs=4 --set $key.mosaic.off_last_epochs=1 \
    --set $key.quarter_turn_ratio=null
expect_text alone.txt "mosaic.off_last_epochs is 1, but was 0"
expect_text alone.txt "quarter_turn_ratio is 0, but was 0.5"
expect_text alone.txt "total_epochs is 4, but was 3"

# Steps that have no chance change nothing.
train alone plain
train alone idle --set $key.mosaic.prob=0 --set $key.vertical_flip_ratio=0 \
    --set $key.quarter_turn_ratio=0
expect_weights plain/epoch_2.pt idle/epoch_2.pt
rm plain/epoch_2.pt
train alone plain --resume --set "$key.mosaic={}"
expect_text plain.txt "mosaic is {}, but was absent"

expect_error 1 ".jpg, in mosaics with " detc alone train "$tiny" --work-dir wild \
    --set "$key.mosaic={}" --set optimizer.lr=1e6

# The other detectors take the same keys.
"$build/make_shapes" data/shapes 8 5 --masks >/dev/null
for model in retinanet cascade masks detr dinov2; do
    tiny=$root/tests/engine/tiny_$model.json
    train alone $model "${run[@]}"
    mv $model/epoch_2.pt $model.pt
    train alone $model "${run[@]}" --resume
    expect_weights $model.pt $model/epoch_2.pt
done
