#!/usr/bin/env bash
# usage: tests/cross/msvc.sh BUILD_WINDOWS
# Has clang read the library, the programs and the examples as MSVC would, and refuse GCC's
# extensions. With a CUDA toolkit it reads the C of that back end too. Nothing is compiled or linked.
set -euo pipefail
target=$(cd "$1" && pwd)
cd "$(dirname "$0")/../.."

libraries=$target-libraries/conda/Library/include
flags=(--driver-mode=cl --target=x86_64-pc-windows-msvc /Zs /std:c11 /W3 /WX /FIprelude.h
    -Wgnu -Wvla -Wpointer-arith -Wzero-length-array -Wc2x-extensions -Wno-unused
    -mavx512f -mfma # MSVC takes any intrinsic anywhere
    -D_UCRT -D_WIN32_WINNT=0x0A00 -D_USE_MATH_DEFINES -DNOMINMAX -DUTF8PROC_STATIC
    -DDC_WITH_{CURL,TIFF,WEBP} '-DDC_VERSION=""' -DCOMMAND=cli_train
    -I{include,src,apps,tests/cross/msvc} "-I$target/generated"
    -imsvc/usr/share/mingw-w64/include "-imsvc$libraries"{,/cjson,/libxml2})
left_out='/(posix|ffmpeg|fonts)/|mpi_module'

toolkit=$(dirname "$(command -v nvcc || echo .)")/../include
if [ -e "$toolkit/cudnn.h" ]; then
    flags+=(-DDC_WITH_CUDA "-imsvc$toolkit")
else
    echo "skipped: the C of the CUDA back end, as no toolkit with cuDNN was found"
    left_out+='|_cuda\.c'
fi

mapfile -t files < <(find src apps examples -name '*.c' | grep -vE "$left_out")
printf '%s\n' "${files[@]}" | xargs -n 20 -P "$(nproc)" clang-14 "${flags[@]}" --
echo "clang in MSVC's mode accepts ${#files[@]} files"
