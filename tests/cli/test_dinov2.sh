#!/usr/bin/env bash
# Every head trains on DINOv2 and the simple feature pyramid, resumes and runs on two ranks.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
configs=$root/tests/engine
tiny=$configs/tiny_dinov2.json
run=(--set "model.backbone.pretrained=$root/tests/fixtures/tensors/dinov2_weights.safetensors")

# Drop path goes on where it was.
for precision in bf16 fp16; do
    train alone "$precision" "${run[@]}" --set precision=$precision
    train alone "$precision-cut" "${run[@]}" --set precision=$precision --set total_epochs=1
    train alone "$precision-cut" "${run[@]}" --set precision=$precision --resume
    expect_text "$precision-cut.txt" "Resuming from"
    expect_weights "$precision/epoch_2.pt" "$precision-cut/epoch_2.pt"
done

# Two ranks take the steps of one that accumulates, with a frozen block and one that is never run.
run+=(--set data.batch_size=1 --set optimizer.lr_batch_size=2
    --set 'model.backbone={"drop_path_rate": 0, "frozen_stages": 1, "out_indices": [1]}')
train alone one "${run[@]}" --set grad_accum=2
train two two "${run[@]}"
expect_weights one/epoch_2.pt two/epoch_2.pt
for way in alone two; do
    detc $way test "$tiny" bf16/epoch_2.pt --out $way.json >/dev/null
done
expect_text alone.json '"bbox"'
cmp alone.json two.json || fail "two ranks detect other boxes than one"

# refused TEXT SETTING
refused() {
    ! detc alone train "$tiny" --work-dir refused --set "$2" 2>refused.txt || fail "$2 was accepted"
    expect_text refused.txt "$1"
}
refused "pad_divisor: this is 32, but with patches of 14 pixels the model needs a multiple of 28" \
    model.backbone.patch_size=14
refused "the model needs a multiple of 64" model.backbone.num_windows=4
tiny=$configs/tiny.json
refused "SimpleFPN needs maps of one size" model.neck.type=SimpleFPN

"$build/make_shapes" data/shapes 8 5 --masks >/dev/null
trunk=(--set model.neck.type=SimpleFPN --set model.neck.add_extra_convs=null
    --set 'model.backbone={"type": "dinov2_base", "base_channels": null, "embed_dims": 32,
        "num_layers": 1, "num_heads": 1, "position_grid": 3, "patch_size": 16}')
for model in retinanet masks; do
    tiny=$configs/tiny_$model.json
    train alone $model "${trunk[@]}"
    detc alone test "$tiny" $model/epoch_2.pt "${trunk[@]}" --out $model.json >/dev/null
    expect_text $model.json '"bbox"'
done
expect_text masks.json '"segmentation"'
