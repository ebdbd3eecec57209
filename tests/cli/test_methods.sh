#!/usr/bin/env bash
# With every training method on, runs still resume bit for bit, and validation scores what is saved.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"

run=(--set 'data.train_transforms={"img_scale": [[64, 40], [96, 72]], "color_jitter": {},
    "random_crop": {"crop_type": "relative_range", "crop_size": [0.5, 0.5]}}'
    --set lr_opts.policy=cosine --set 'ema={"momentum": 0.05, "gamma": 4}')

for way in alone two; do
    train $way $way "${run[@]}" --set val_period=1
    mkdir broken-$way
    cp $way/epoch_1.pt broken-$way
    train $way broken-$way "${run[@]}" --resume --set data.train_workers=3
    expect_text broken-$way.txt "Resuming from"
    expect_weights $way/epoch_2.pt broken-$way/epoch_2.pt
done
train alone accumulated "${run[@]}" --set grad_accum=2
expect_weights two/epoch_2.pt accumulated/epoch_2.pt 1e-5

train alone broken-alone "${run[@]}" --resume --set total_epochs=3
expect_text broken-alone.txt "total_epochs is 3, but was 2"

# BatchNorm's statistics, the groups' rates and, on a GPU, the loss's scale all go on from a file.
deep=(--set model.backbone.norm_eval=false --set precision=fp16 --set optimizer.layer_decay=0.8
    --set 'optimizer.groups={"*.bias": {"lr_mult": 2, "decay_mult": 0}}' --set ema.momentum=0.1)
for way in alone two; do
    train $way deep-$way "${deep[@]}"
    mv deep-$way/epoch_2.pt deep-$way.pt
    train $way deep-$way "${deep[@]}" --resume
    expect_weights deep-$way.pt deep-$way/epoch_2.pt
done
expect_error 1 'optimizer.groups: no parameter' "$build/detc" train "$tiny" --work-dir none \
    --set 'optimizer.groups={"nek.*": {"lr_mult": 2}}'

# Here the trained weights score far from their average.
long=(--set total_epochs=24 --set save_ckpt_period=24 --set val_period=24
    --set optimizer.type=AdamW --set optimizer.lr=0.003
    --set data.test_ann=data/shapes/ImageSets/Main/train.txt)
train alone long "${long[@]}" --set 'ema={"momentum": 0.03, "gamma": 0}'
detc alone test "$tiny" long/best.pt --out found.json "${long[@]}" >test.txt 2>&1
tested=$("$build/detc" eval data/shapes/ImageSets/Main/train.txt found.json --json |
    tr -d ' \t\n' | sed -E 's/.*"stats":\[([^,]*),.*/\1/')
validated=$(sed -En 's/.*bbox_mAP": ([^,]*),.*/\1/p' long/scalars.json)
awk -v a="$tested" -v b="$validated" 'BEGIN { exit !(a > 0 && (a - b) ^ 2 < (a / 1000) ^ 2) }' ||
    fail "validation gave $validated, but best.pt scores $tested"

# The other detectors take the same keys.
"$build/make_shapes" data/shapes 8 5 --masks >/dev/null
for model in retinanet cascade masks; do
    tiny=$root/tests/engine/tiny_$model.json
    train alone $model "${run[@]}"
    mv $model/epoch_2.pt $model.pt
    train alone $model "${run[@]}" --resume
    expect_weights $model.pt $model/epoch_2.pt

    # The first loss is that of the same weights in any precision.
    for precision in fp32 fp16; do
        train alone $model-$precision --set precision=$precision --set log_period=1
        sed -En '1s/.*"loss": ([^,]*),.*/\1/p' $model-$precision/scalars.json
    done | xargs | awk '{ exit !($1 > 0 && ($1 - $2) ^ 2 < ($1 / 50) ^ 2) }' ||
        fail "$model has another loss in fp16"
done
