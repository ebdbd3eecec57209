# shellcheck shell=bash
# Sourced by windows.sh and arm.sh, whose arguments are this machine's build folder and the
# target's. Each defines `become PROGRAM ARGUMENT...`, which replaces the shell by the target's
# program, and then calls check_commands.
target=$(cd "$2" && pwd)
export target
# shellcheck source=tests/cli/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../cli/common.sh"
export OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive
job=
trap '[ -z "$job" ] || kill -KILL "$job"; rm -rf "$scratch"' EXIT

detc() { (become detc "$@"); }

# quietly COMMAND...: puts its output in said.txt.
quietly() {
    "$@" >said.txt 2>&1 || fail "$*: $(cat said.txt)"
}

# same_detections CKPT: here and on the target.
same_detections() {
    "$build/detc" detect "$1" "$images" --json --score 0 >here.json
    detc detect "$1" "$images" --json --score 0 >there.json
    python3 "$root/tests/cross/same_detections.py" here.json there.json
}

# stop_run SIGNAL: a run in the folder `broken`, until it has saved something new.
stop_run() {
    local before limit=$((SECONDS + 300)) status=0
    before=$(echo broken/*.pt)
    : >log.txt
    become detc train run.json --work-dir broken --resume --set total_epochs=100000 >log.txt 2>&1 &
    job=$!
    until grep -q loss: log.txt && [ "$(echo broken/*.pt)" != "$before" ]; do
        if ! kill -0 $job || [ $SECONDS -gt $limit ]; then fail "no checkpoint: $(cat log.txt)"; fi
        sleep 0.05
    done
    kill "-$1" $job
    wait $job 2>/dev/null || status=$?
    job=
    [ $status = $((128 + $(kill -l "$1"))) ] || fail "$1 gave status $status: $(cat log.txt)"
}

check_commands() {
    make_tiny
    images=data/shapes/JPEGImages
    cat >run.json <<END
{"base": "tiny.json", "save_ckpt_steps": 3, "max_keep_ckpts": 1, "log_period": 1,
 "model": {"rcnn_head": {"test_opts": {"score_thr": 0}}}}
END
    sed 's|../../configs/shapes.json|detc:shapes|' "$tiny" >tiny.json

    echo "A checkpoint that was trained here finds the same there"
    quietly "$build/detc" train run.json --work-dir native --set total_epochs=10
    same_detections native/epoch_10.pt

    echo "Both write the same files"
    quietly "$build/detc" export native/epoch_10.pt --onnx here.onnx --weights here.pt
    quietly detc export native/epoch_10.pt --onnx there.onnx --weights there.pt
    cmp here.pt there.pt
    cmp here.onnx there.onnx
    diff <("$build/detc" data check data/shapes) <(detc data check data/shapes)

    echo "A run that was started here goes on there"
    quietly detc train run.json --work-dir native --resume --set total_epochs=11
    expect_text said.txt "Resuming from"
    same_detections native/epoch_11.pt

    echo "A run that is killed, and then stopped by Ctrl-C, ends as an unbroken one does"
    stop_run KILL
    stop_run INT
    expect_text log.txt "Resuming from"
    expect_text log.txt "Interrupted after step"
    local last
    last=$(($(sed -En 's/.*epoch\[([0-9]+)\].*/\1/p' log.txt | tail -1) + 1))
    quietly detc train run.json --work-dir broken --resume --set total_epochs=$last
    expect_text said.txt "Resuming from"
    quietly detc train run.json --work-dir whole --set total_epochs=$last
    cmp {broken,whole}/epoch_$last.pt

    echo "The other commands"
    quietly detc train run.json --work-dir w
    quietly detc test run.json w/epoch_2.pt --out found.json
    expect_text said.txt AP50
    quietly detc report run.json w/epoch_2.pt --out report.html
    expect_text report.html "</html>"
    quietly detc detect w/epoch_2.pt $images/000001.jpg --draw drawn --score 0
    quietly "$build/detc" detect w/epoch_2.pt drawn/000001.jpg
    : >clip.mp4
    expect_error 1 "has no video plugin" detc detect w/epoch_2.pt clip.mp4

    echo "The shared library does what the program does"
    quietly detc export w/epoch_2.pt --onnx model.onnx
    (become library_job run.json data/shapes/ImageSets/Main/test.txt) >said.txt
    expect_text said.txt "5 images"
    expect_text said.txt "from step 3"
    cmp {w,library-猫}/epoch_2.pt
    cmp {.,library-猫}/found.json
    cmp {.,library-猫}/model.onnx
}
