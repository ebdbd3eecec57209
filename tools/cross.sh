#!/usr/bin/env bash
# usage: tools/cross.sh windows|arm [CMAKE_OPTION]...
# Builds for 64-bit Windows or for aarch64 Linux, on Debian, into build-windows/ or build-arm/. It
# installs the compiler, and fetches the target's libraries into build-TARGET-libraries/.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

target=${1:-}
[[ $target =~ ^(windows|arm)$ ]] || die "usage: tools/cross.sh windows|arm [CMAKE_OPTION]..."
shift
libraries=$root/build-$target-libraries
work=$libraries/work

# apt for arm64, with lists of its own, so that the system's packages stay as they are.
own_apt() {
    apt-get -qq -o Dir::State="$work" -o Dir::State::status="$work/status" -o Dir::Cache="$work" \
        -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=- \
        -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Acquire::Languages=none -o Debug::NoLocking=true "$@"
}

# update_own_apt deb|deb-src: from the system's own mirror.
update_own_apt() {
    mkdir -p "$work"/{lists,archives}/partial
    : >"$work/status"
    apt-get indextargets --no-release-info --format "$1 \$(REPO_URI) \$(RELEASE) main" \
        "Release: $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "Component: main" |
        sort -u >"$work/sources.list"
    own_apt update
}

fetch_arm() {
    update_own_apt deb
    own_apt install --yes --download-only --no-install-recommends libc6-dev libgomp1 check \
        libcjson-dev libjpeg-dev libpng-dev libutf8proc-dev libxml2-dev libyaml-dev \
        libopenblas-openmp-dev zlib1g-dev libtiff-dev libwebp-dev libzip-dev
    local package link
    for package in "$work"/archives/*.deb; do dpkg-deb --extract "$package" "$libraries"; done
    find "$libraries" -type l -lname '/*' | while read -r link; do
        ln -sfn "$libraries$(readlink "$link")" "$link"
    done
    # Installing the package would make this link.
    ln -s openblas-openmp/libopenblas.so.0 "$libraries/usr/lib/aarch64-linux-gnu"
}

# describe MODULE VERSION LINKER_FLAGS [COMPILER_FLAGS]: for pkg-config.
describe() {
    printf 'Name: %s\nDescription: %s\nVersion: %s\nCflags: %s\nLibs: %s\n' "$1" "$1" "$2" \
        "-I$prefix/include ${4:-}" "-L$prefix/lib $3" >"$prefix/lib/pkgconfig/$1.pc"
}

# import_library NAME DLL: libNAME.dll.a, for the functions that standard input lists.
import_library() {
    sed '1i EXPORTS' >"$work/$1.def"
    (cd "$work" && $mingw-dlltool -d "$1.def" -D "$2" -l "lib$1.dll.a")
    mv "$work/lib$1.dll.a" "$prefix/lib"
}

# keep_licence NAME FILE...: the zip passes on the terms of all that is in it.
keep_licence() {
    mkdir -p "$libraries/licences/$1"
    cp -r "${@:2}" "$libraries/licences/$1"
}

# build_source PACKAGE LICENCE [CMAKE_OPTION]...: Debian's source of it, as a static library.
build_source() {
    (mkdir "$work/$1" && cd "$work/$1" && own_apt source "$1" >/dev/null 2>&1) ||
        die "could not fetch the source of $1"
    local source=("$work/$1"/*/)
    cmake -S "${source[0]}" -B "$work/$1-build" -G Ninja -Wno-dev --log-level=ERROR \
        --toolchain "$root/cmake/toolchains/windows.cmake" -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_INSTALL_PREFIX="$prefix" -DBUILD_SHARED_LIBS=OFF --no-warn-unused-cli "${@:3}" \
        >/dev/null
    cmake --build "$work/$1-build" --target install >"$work/log" || die "$(cat "$work/log")"
    keep_licence "$1" "${source[0]}$2"
}

fetch_windows() {
    command -v micromamba >/dev/null ||
        die "Windows's libraries come from conda-forge; install micromamba, and run this again"
    # Later versions of libxml2 and libcurl bring 35 MB of ICU.
    micromamba create --quiet --yes --no-rc --prefix "$libraries/conda" --platform win-64 \
        --channel conda-forge libopenblas libjpeg-turbo libpng libxml2=2.13 yaml zlib libtiff \
        libwebp-base 'libcurl<8.19' openssl=3
    prefix=$libraries/conda/Library
    local folder file name
    sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$libraries"/conda/conda-meta/*.json |
        while read -r folder; do
            [ ! -d "$folder/info/licenses" ] || keep_licence "${folder##*/}" "$folder"/info/licenses/*
        done
    keep_licence gcc /usr/share/doc/gcc-mingw-w64-base/copyright
    keep_licence mingw-w64 /usr/share/doc/mingw-w64-common/copyright
    for file in "$prefix"/bin/*[A-Z]*.dll; do # CMake seeks a DLL by its name in lower case
        name=${file##*/}
        [ "$name" = "${name,,}" ] || mv "$file" "$prefix/bin/${name,,}"
    done

    # Those DLLs use the Universal C Runtime, and a FILE cannot pass between two runtimes.
    $mingw-gcc-posix -dumpspecs | sed 's/-lmsvcrt/-lucrt/' >"$libraries/ucrt.specs"
    # MinGW would link its own of these, which are slower.
    printf '%s\n' {exp,exp2,log,log1p,pow,sin,cos,tanh,erf,fma}{,f} |
        import_library ucrt_math api-ms-win-crt-math-l1-1-0.dll

    # This package has the DLL alone. Every BLAS has the same header.
    $mingw-objdump -p "$prefix/bin/openblas.dll" | grep -oE '\<(cblas|openblas)_\w*$' |
        import_library openblas openblas.dll
    cp /usr/include/*/cblas-netlib.h "$prefix/include/cblas.h"
    cp /usr/include/*/cblas_mangling.h "$prefix/include"
    describe openblas 0.3 -lopenblas
    describe yaml-0.1 0.2 -lyaml

    update_own_apt deb-src
    build_source cjson LICENSE -DENABLE_CJSON_TEST=OFF -DENABLE_CUSTOM_COMPILER_FLAGS=OFF \
        -DENABLE_PUBLIC_SYMBOLS=OFF -DENABLE_HIDDEN_SYMBOLS=ON
    build_source utf8proc LICENSE.md
    describe libutf8proc 2 -lutf8proc -DUTF8PROC_STATIC
    build_source libzip LICENSE -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}=OFF \
        -DENABLE_{COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,WINDOWS_CRYPTO,BZIP2,LZMA,ZSTD}=OFF
    describe libzip 1 "-lzip -lz" -DZIP_STATIC
    build_source check COPYING.LESSER -DBUILD_TESTING=OFF
    describe check 0.15 "-lcheck -pthread"
    rm -r "$prefix/lib/libcheck.dll.a" "$libraries/licences/check" # only the tests use it
}

mingw=x86_64-w64-mingw32
install_packages cmake ninja-build pkg-config dpkg-dev
case $target in
windows) install_packages gcc-mingw-w64-x86-64-posix libblas-dev ;;
arm) install_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross ;;
esac

if ! cmp -s "$0" "$libraries/fetched-by"; then
    heading "Fetching the libraries for $target"
    rm -rf "$libraries"
    mkdir -p "$work"
    "fetch_$target"
    rm -rf "$work"
    cp "$0" "$libraries/fetched-by"
fi

heading "Building in build-$target"
cmake -S "$root" --preset "$target" "$@"
cmake --build "$root/build-$target" --parallel "$(nproc)"
