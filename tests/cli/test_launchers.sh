#!/usr/bin/env bash
# What detc makes of the variables of launchers that it cannot join, or that did not start it.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
make_tiny
export OMP_NUM_THREADS=1

# Without MPI's module, a process that takes itself for one of a job says so at once.
mkdir -p bare/bin && cp "$build/detc" bare/bin
train=(bare/bin/detc train "$tiny" --set total_epochs=1 --work-dir)

echo "torchrun"
for rank in 0 1; do
    expect_error 1 "one of 2 processes of torchrun" env RANK=$rank WORLD_SIZE=2 "${train[@]}" w
done
expect_text stderr.txt "--gpus"
expect_error 1 torchrun env RANK=0 WORLD_SIZE=2 "${train[@]}" w --gpus cpu,cpu
expect_error 1 torchrun env RANK=0 WORLD_SIZE=8 TORCHELASTIC_RUN_ID=none SLURM_STEP_NUM_TASKS=2 \
    "${train[@]}" w
[ ! -e w ] || fail "a process of several began to train alone"
RANK=0 WORLD_SIZE=1 "${train[@]}" one >/dev/null
expect_error 1 torchrun env RANK=1 WORLD_SIZE=2 bare/bin/detc test "$tiny" one/epoch_1.pt --out r.json

echo "srun, in a script that sets torchrun's variables too"
expect_error 1 "one of 2 processes of mpirun or srun" \
    env RANK=0 WORLD_SIZE=2 SLURM_STEP_NUM_TASKS=2 "${train[@]}" w
expect_text stderr.txt "unset SLURM_STEP_NUM_TASKS"

echo "The shell of srun --pty"
export SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 SLURM_PTY_PORT=40000
# in_shell WORD FOLDER: trains on a terminal, from a shell that is the task. WORD is exec or nothing.
in_shell() {
    SHELL=$BASH script -qec "export SLURM_TASK_PID=\$\$; $1 ${train[*]@Q} $2; exit \$?" /dev/null \
        </dev/null >shell.txt
}
in_shell "" typed || fail "a command that was typed does not run alone: $(cat shell.txt)"
[ -f typed/epoch_1.pt ] || fail "it did not train"
! in_shell exec task || fail "a task of srun --pty ran alone"
expect_text shell.txt "one of 4 processes"
# The tasks of an srun that was typed there have no terminal.
expect_error 1 "one of 4 processes" setsid --wait "${train[@]}" nested
