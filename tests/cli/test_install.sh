#!/usr/bin/env bash
# Programs outside the checkout build against detc in each way that docs/library.md gives, and find
# what `detc detect` does.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
if grep -qE '^DETC_SANITIZE\w*:BOOL=ON' "$build/CMakeCache.txt"; then
    skip "a sanitized library needs a sanitized program"
fi
export OMP_NUM_THREADS=1
unset CMAKE_BUILD_TYPE CFLAGS

quietly() {
    "$@" >log.txt 2>&1 || fail "$*: $(tail -n 40 log.txt)"
}

echo "The installation is moved, and then its detc trains with its configs"
quietly cmake --install "$build" --prefix "$PWD/first"
mv first prefix
prefix=$PWD/prefix
lib=$(dirname "$(find "$prefix" -name libdetc.so.0)")
! grep -rIlF -e "$root" -e "$PWD/first" prefix || fail "these name a path that will not last"
python3 "$root/tests/cli/check_links.py" prefix/share/doc/detc
make_tiny
quietly prefix/bin/detc train prefix/share/detc/configs/shapes.json --work-dir w \
    --set total_epochs=1 --set model.rcnn_head.test_opts.score_thr=0
if [ -e "$build/libdetc_mpi.so" ]; then
    prefix/bin/detc info | grep -E '^MPI +[0-9]' || fail "it does not find its MPI module"
fi
if [ -e "$build/libdetc_video.so" ]; then
    expect_error 1 "absent.mp4: cannot open" prefix/bin/detc detect w/epoch_1.pt absent.mp4
fi

image=data/shapes/JPEGImages/000009.jpg
prefix/bin/detc detect w/epoch_1.pt $image --score 0 2>/dev/null |
    awk 'NR > 1 { print $2, $3, $4, $5 }' >expected.txt
[ "$(wc -l <expected.txt)" -gt 5 ] || fail "too few detections to compare"

# expect_detections COMMAND...
expect_detections() {
    "$@" w/epoch_1.pt $image | tr -d '(,)' | awk '{ print $1, $2, $4, $5 }' | diff expected.txt -
    expect_error 1 "error: absent.pt: cannot open" "$@" absent.pt $image
}

is_static() {
    ! readelf --dynamic "$1" | grep libdetc || fail "$1 needs the shared library"
}

# make_project FOLDER LANGUAGE, with the rest of its CMakeLists.txt on standard input.
make_project() {
    mkdir "$1"
    cp "$root/examples/detect.c" "$1"
    cp "$root/examples/detect.c" "$1/detect.cpp"
    cat <(echo -e "cmake_minimum_required(VERSION 3.22)\nproject(outside $2)") - >"$1/CMakeLists.txt"
    quietly cmake -S "$1" -B "$1/build" -DCMAKE_PREFIX_PATH="$prefix"
    quietly cmake --build "$1/build" --parallel "$(nproc)"
}

echo "The example as it was built, and Python"
expect_detections "$build/examples/detect"
LD_LIBRARY_PATH=$lib expect_detections python3 "$root/examples/detect.py"

echo "find_package, from C++ and from C"
make_project found "C CXX" <<'END'
find_package(detc 0.1 REQUIRED)
add_executable(shared detect.cpp)
target_link_libraries(shared PRIVATE detc::detc)
add_executable(static detect.c)
target_link_libraries(static PRIVATE detc::static)
END
expect_detections found/build/shared
expect_detections found/build/static
is_static found/build/static

echo "pkg-config"
read -ra flags < <(PKG_CONFIG_PATH=$lib/pkgconfig pkg-config --cflags --libs detc)
"${CC:-cc}" found/detect.c "${flags[@]}" -o shared
LD_LIBRARY_PATH=$lib expect_detections ./shared
read -ra flags < <(PKG_CONFIG_PATH=$lib/pkgconfig pkg-config --static --cflags --libs detc)
"${CC:-cc}" found/detect.c "${flags[@]/#-ldetc/-l:libdetc.a}" -o static
expect_detections ./static
is_static static

echo "FetchContent, which leaves the parent as it was"
mkdir source
cp -r "$root"/{CMakeLists.txt,apps,cmake,configs,examples,include,src,tests,tools} source
quietly git -C source init
quietly git -C source add .
quietly git -C source -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
    commit --message "A copy"
make_project fetched C <<END
set(DETC_CUDA OFF)
include(FetchContent)
FetchContent_Declare(detc GIT_REPOSITORY file://$PWD/source GIT_TAG $(git -C source rev-parse HEAD))
FetchContent_MakeAvailable(detc)
get_directory_property(targets DIRECTORY \${detc_SOURCE_DIR} BUILDSYSTEM_TARGETS)
get_directory_property(folders DIRECTORY \${detc_SOURCE_DIR} SUBDIRECTORIES)
file(WRITE \${CMAKE_BINARY_DIR}/seen.txt "[\${targets}] [\${folders}] [\${CMAKE_BUILD_TYPE}]")
add_executable(detect detect.c)
target_link_libraries(detect PRIVATE detc::detc)
add_executable(detc detect.c)
target_link_libraries(detc PRIVATE detc::static)
set_target_properties(detect detc PROPERTIES EXPORT_COMPILE_COMMANDS ON)
END
expect_detections fetched/build/detect
expect_detections fetched/build/detc
expect_text fetched/build/seen.txt "[detc_objects;detc_static;detc_shared;detc_core] [] []"
grep '"command"' fetched/build/compile_commands.json >commands.txt
[ "$(grep -cE 'cc +-I[^ ]+/include +-o ' commands.txt)/$(wc -l <commands.txt)" = 2/2 ] ||
    fail "the parent's sources get more than the headers' folder: $(cat commands.txt)"
quietly cmake --install fetched/build --prefix "$PWD/parent"
[ ! -e parent ] || fail "the parent installs detc"

echo "The man page has every option"
sed 's/\\f[BR]//g; s/\\-/-/g' prefix/share/man/man1/detc.1 >man.txt
expect_text man.txt ".SS detc data convert"
for option in --work-dir --rank-timeout --onnx --draw; do
    grep -A 1 -x .TP man.txt | grep -q -- "^$option " || fail "no entry for $option"
done

command -v dpkg-shlibdeps >/dev/null || skip "all else passed, but the .deb needs dpkg-shlibdeps"
echo "The .deb"
quietly cpack --config "$build/CPackConfig.cmake" -B "$PWD/packages"
dpkg-deb --field packages/detc_*.deb Depends | tee depends.txt
for name in libc6 libcjson libgomp libjpeg libopenblas libpng libutf8proc libxml2 libyaml zlib; do
    expect_text depends.txt "$name"
done
! grep -E 'mpi|libav|harfbuzz' depends.txt || fail "it needs a plugin's libraries"
dpkg-deb --extract packages/detc_*.deb unpacked
quietly unpacked/usr/bin/detc detect w/epoch_1.pt $image
LD_LIBRARY_PATH=$(dirname "$(find unpacked -name libdetc.so.0)") expect_detections ./shared
