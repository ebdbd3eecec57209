#!/usr/bin/env bash
# Which architectures and which cuDNN a CUDA build takes. Projects are configured, but not built.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
"$build/detc" info | grep '^Kernels: sm_' || skip "this build has no CUDA"
unset CUDAARCHS CUDNN_ROOT CMAKE_GENERATOR

cached() {
    sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"
}
cudnn=$(cached CUDNN_LIBRARY)
nvcc=$(cached CUDAToolkit_NVCC_EXECUTABLE)

# configure SOURCE FOLDER [OPTION]...
configure() {
    cmake -S "$1" -B "$2" -G "Unix Makefiles" -DDETC_CUDA=ON -DDETC_MPI=OFF -DDETC_TESTS=OFF \
        -DCMAKE_CUDA_COMPILER="$nvcc" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "${@:3}" >log.txt 2>&1 ||
        fail "cmake $*: $(tail -n 30 log.txt)"
}

# machine_code FOLDER SOURCE: as "sm_75 sm_80".
machine_code() {
    grep "\"command\".*/$2" "$1/compile_commands.json" | grep -oE '\bsm_[0-9]+' | xargs
}

# expect_code FOLDER SOURCE PATTERN
expect_code() {
    # shellcheck disable=SC2053 # it is a pattern
    [[ $(machine_code "$1" "$2") == $3 ]] || fail "$2 is built for $(machine_code "$1" "$2"), not $3"
}

echo "The program finds its libraries without the loader's cache"
loader=$(readelf --program-headers "$build/detc" | sed -n 's/.*interpreter: \(.*\)]/\1/p')
env -u LD_LIBRARY_PATH "$loader" --inhibit-cache --list "$build/detc" >libraries.txt
expect_text libraries.txt libcublasLt
! grep "not found" libraries.txt || fail "the RUNPATH lacks a folder"

echo "The defaults, and changing them in the same folder"
defaults="sm_75 sm_80 sm_90*"
if [ "$(uname -m)" = aarch64 ]; then defaults+="sm_87*"; fi
if "$nvcc" --list-gpu-code | grep -x sm_120; then defaults+="sm_100 sm_120*"; fi
with_cudnn=(-DCUDNN_LIBRARY="$cudnn" -DCUDNN_INCLUDE_DIR="$(cached CUDNN_INCLUDE_DIR)")
configure "$root" top "${with_cudnn[@]}"
expect_code top stem_cuda.cu "$defaults"
expect_code top inventory_kernel.cu "$defaults"
CUDAARCHS=86 configure "$root" top
expect_code top stem_cuda.cu sm_86
CUDAARCHS=86 configure "$root" top -DCMAKE_CUDA_ARCHITECTURES=87
expect_code top stem_cuda.cu sm_87
expect_text log.txt "CUDAARCHS is ignored"

echo "cuDNN as pip lays it out, in a folder that had found another"
mkdir -p pip/{include,lib}
cp "$(cached CUDNN_INCLUDE_DIR)"/cudnn*.h pip/include
cp "$cudnn" pip/lib/libcudnn.so.9
configure "$root" top -DCUDNN_ROOT="$PWD/pip"
expect_text top/CMakeCache.txt "CUDNN_INCLUDE_DIR:PATH=$PWD/pip/include"
cat top/apps/CMakeFiles/detc.dir/link* >link.txt
expect_text link.txt "$PWD/pip/lib/libcudnn.so.9"
first=$(grep -oE -- '-rpath,[^ ]+' link.txt | cut -d, -f2 | tr : '\n' | while read -r folder; do
    [ ! -e "$folder/libcudnn.so.9" ] || echo "$folder"
done | sed -n 1p)
[ "$first" = "$PWD/pip/lib" ] || fail "the program would load the cuDNN in \"$first\""
configure "$root" top -DCUDNN_ROOT="$PWD/absent" -DDETC_CUDA=AUTO
expect_text log.txt "CUDNN_ROOT is"

echo "A parent that enables CUDA keeps its architectures, and passes on those that it chose"
mkdir parent && touch parent/own.cu
cat >parent/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.22)
project(parent C CXX CUDA)
add_subdirectory("$root" detc)
add_library(own own.cu)
END
configure parent parent/plain "${with_cudnn[@]}"
expect_code parent/plain stem_cuda.cu "$defaults"
expect_code parent/plain own.cu "sm_??"
configure parent parent/plain -DCMAKE_CUDA_ARCHITECTURES=75
expect_code parent/plain stem_cuda.cu sm_75
