# shellcheck shell=bash
# Sourced by the scripts that install, build and download. It puts the source root in $root.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

die() {
    echo "error: $*" >&2
    exit 1
}

heading() {
    printf '\n== %s\n' "$*"
}

# Every name that an installed package has or provides, one a line.
installed_packages() {
    dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' |
        sed -n 's/^installed //p' | tr ', ' '\n'
}

# install_packages NAME...: installs those that are missing, and runs apt only if any are.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "note: this is not Debian or Ubuntu, so install the equivalents of: $*" >&2
        return
    fi
    local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
    mapfile -t missing < <(printf '%s\n' "$@" | grep -vxFf <(installed_packages))
    [ ${#missing[@]} -gt 0 ] || return 0

    heading "Installing ${missing[*]}"
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null ||
            die "there is no sudo; as root, run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    # One unreachable source fails the update, though the others may hold all that we need.
    "${apt[@]}" update || echo "note: going on with the package lists at hand" >&2
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" ||
        die "could not install ${missing[*]}"
}

# build_project FOLDER [CMAKE_OPTION]...: installs what the build lacks, then builds $targets
# into FOLDER.
targets=(all)
build_project() {
    local folder=$1
    shift
    # Debian's variants of libcurl's headers exclude one another, and any of them will do.
    local curl=(libcurl4-openssl-dev)
    if pkg-config --exists libcurl 2>/dev/null; then curl=(); fi
    install_packages gcc g++ make cmake pkg-config check libcjson-dev libjpeg-dev libpng-dev \
        libutf8proc-dev libxml2-dev libyaml-dev libopenblas-openmp-dev zlib1g-dev \
        libtiff-dev libwebp-dev libzip-dev \
        "${curl[@]}" libssl-dev ca-certificates \
        libavformat-dev libavdevice-dev libswscale-dev \
        libfreetype-dev libharfbuzz-dev libfontconfig-dev libfribidi-dev \
        fonts-noto-core fonts-wqy-microhei

    heading "Building in $folder"
    cmake -S "$root" -B "$folder" "$@"
    cmake --build "$folder" --parallel "$(nproc)" --target "${targets[@]}"
}

# run_tests FOLDER: two tests at a time, since each may use every core, but many mostly wait.
run_tests() {
    install_packages curl procps git python3 dpkg-dev file ffmpeg fonts-dejavu-core \
        python3-numpy python3-pil python3-pytest
    heading "Testing $1"
    ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel 2
}
