#!/usr/bin/env bash
# usage: tests/cross/arm.sh BUILD BUILD_ARM
# The programs for aarch64, under qemu-user.
# shellcheck source=tests/cross/commands.sh
source "$(dirname "$0")/commands.sh"

become() {
    local program=$target/$1
    [ -e "$program" ] || program=$target/tests/$1
    exec qemu-aarch64 -cpu cortex-a57 -L "$target-libraries" "$program" "${@:2}"
}

check_commands

echo "Two ranks"
OMP_NUM_THREADS=1 quietly detc train run.json --work-dir ranks --gpus cpu,cpu --set total_epochs=1
expect_text said.txt "2 ranks"
