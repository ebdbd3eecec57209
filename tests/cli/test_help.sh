#!/usr/bin/env bash
# Every command that detc lists explains itself, and is in the manual. And detc info runs anywhere.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

mapfile -t commands < <("$build/detc" --help | grep -oP '^  \K[a-z]+( [a-z]+)?(?=  )')
sources=("$root"/apps/commands/*.c)
[ ${#commands[@]} = "$(cat "${sources[@]}" | grep -c '^const cli_command')" ] ||
    fail "detc --help lists only: ${commands[*]}"

for command in "${commands[@]}"; do
    echo "$command"
    read -ra words <<<"$command"
    "$build/detc" "${words[@]}" --help >help.txt
    "$build/detc" "${words[@]}" -h | cmp - help.txt
    expect_text help.txt "usage: detc $command"
    sed -n "/^## \`detc $command\`/,/^## /p" "$root/docs/commands.md" >manual.txt
    [ -s manual.txt ] || fail "docs/commands.md has no section on $command"
    tail -n +2 help.txt >explained.txt
    while read -r option; do
        expect_text explained.txt "$option"
        expect_text manual.txt "$option"
    done < <(head -n 1 help.txt | grep -oP -- '--[a-z-]+')
    expect_error 2 "unknown option --nonsense" "$build/detc" "${words[@]}" --nonsense
done

echo "info, with the GPUs hidden"
CUDA_VISIBLE_DEVICES='' "$build/detc" info >info.txt
expect_text info.txt "$("$build/detc" --version)"
for name in driver CUDA cuDNN cuBLAS NCCL MPI; do
    grep -qE "^$name +[-0-9u]" info.txt || fail "no line for $name: $(cat info.txt)"
done
expect_text info.txt "No GPU: "
