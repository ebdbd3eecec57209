#!/usr/bin/env bash
# BatchNorm over ranks with unequal parts of a batch gives the values, gradients and running
# statistics that one device gives for all of it.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1

"$build/tests/batch_norm_job" "$device" 2 >two.txt
expect_text two.txt "rank 0: 0 of 48 values differ"
expect_text two.txt "rank 1: 0 of 672 values differ"
"$build/tests/batch_norm_job" "$device" 3 >three.txt
expect_text three.txt "rank 0: 0 of 48 values differ"
expect_text three.txt "rank 1: 0 of 80 values differ"
expect_text three.txt "rank 2: 0 of 624 values differ"
