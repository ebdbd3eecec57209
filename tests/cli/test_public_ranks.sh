#!/usr/bin/env bash
# A user's own program runs as several ranks, sums over them, and hears of one that is lost.
# shellcheck source=tests/cli/runs.sh
source "$(dirname "$0")/runs.sh"
program=("$build/tests/ranks_job" "$device")

# expect_lines FILE: the lines of standard input, in any order. NCCL may add its own.
expect_lines() {
    diff <(sort) <(grep -E '^(rank|tape|plan) ' "$1" | sort) || fail "$1 holds other sums"
}

expect_two() {
    expect_lines "$1" <<END
rank 0 of 2, local 0
rank 1 of 2, local 1
tape 0: x 1 10, sum 3 30, gradient 3 3
tape 1: x 2 20, sum 3 30, gradient 3 3
plan 0: x 3 0, sum 6 1, gradient 3 3
plan 1: x 3 1, sum 6 1, gradient 3 3
END
}

echo "Alone, forked and launched"
"${program[@]}" 1 100 sum >one.txt
expect_lines one.txt <<END
rank 0 of 1, local 0
tape 0: x 1 10, sum 1 10, gradient 1 1
plan 0: x 3 0, sum 3 0, gradient 1 1
END
"${program[@]}" 2 100 sum >two.txt
expect_two two.txt
if [[ ${ways_of_two[*]} = *mpi ]]; then
    ASAN_OPTIONS=detect_leaks=0 mpirun -n 2 "${program[@]}" 5 100 sum </dev/null >mpi.txt
    expect_two mpi.txt
fi

echo "An optimiser over two ranks does what one does that accumulates their batches"
export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
for count in 1 2; do "$build/tests/optimizer_job" "$device" $count $count.pt; done
expect_weights 1.pt 2.pt 1e-6

echo "A fault ends the job long before the timeout"
expect_error 3 "alarm: rank 1 was killed by signal 9" "${program[@]}" 2 1000 die
expect_error 3 "alarm: rank 1: tensor_new" "${program[@]}" 2 1000 fail_in_plan
[ "$device" = cpu ] || exit 0
expect_error 3 "alarm: rank 1 has exited with status 0" "${program[@]}" 2 1000 exit
expect_error 3 "alarm: rank 1: tensor_new" "${program[@]}" 2 1000 fail
expect_error 3 "alarm: rank 1: tensor_new" "${program[@]}" 2 1000 fail_late

echo "A hang, an error that is shared, and wrong calls"
expect_error 3 "hangs: it has kept the others waiting for 2 s; if it is only slow, raise the ranks'" \
    "${program[@]}" 2 2 hang
expect_text stderr.txt "alarm: rank 1 on "
expect_error 1 "error in 0: rank 1: tensor_new" "${program[@]}" 3 100 agree
expect_text stderr.txt "error in 2: rank 1: tensor_new"
"${program[@]}" 3 100 sum >three.txt
expect_text three.txt "tape 2: x 3 30, sum 6 60, gradient 6 6"
expect_error 1 "must be from 1 to" "${program[@]}" 0 100 sum
expect_error 1 "must be above 0" "${program[@]}" 2 0 sum
expect_error 1 "torchrun" env RANK=0 WORLD_SIZE=2 "${program[@]}" 2 100 sum
