#!/usr/bin/env bash
# Gets VOC2007 and an ImageNet backbone. Nothing takes its final name until it is whole and checked.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"

usage() {
    cat <<'END'
usage: tools/get_voc.sh [OPTION]...

Downloads, verifies and unpacks VOC2007 into data/VOCdevkit/VOC2007, and a backbone into
data/NAME.safetensors. Run it again to resume; what is there already is kept.

  --from URL|PATH        a mirror of VOC's two archives, or where they lie on this machine
  --backbone OWNER/NAME  a model on Hugging Face (default timm/resnet50.tv_in1k)
  --checksums FILE       output of md5sum or sha256sum, for files that differ from the publishers'
  --only voc|backbone    get just one of the two
  --data FOLDER          where to put them (default data/ in the source root)

HF_ENDPOINT names a mirror of Hugging Face.
END
}

from=https://thor.robots.ox.ac.uk/pascal/VOC/voc2007
hub=${HF_ENDPOINT:-https://huggingface.co}
backbone=timm/resnet50.tv_in1k
data=$root/data
only=
archives=(VOCtrainval_06-Nov-2007.tar VOCtest_06-Nov-2007.tar)

# The publishers' checksums, by file or model name. The user's, by file name, come first.
declare -A given=() published=(
    [VOCtrainval_06-Nov-2007.tar]=c52e279531787c972589f7e41ab4ae64
    [VOCtest_06-Nov-2007.tar]=b6e924de25625d8de591ea690078ad9f
    [facebook/dinov2-base]=d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841
    [facebook/dinov2-small]=ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
    [timm/resnet18.a1_in1k]=80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
    [timm/resnet50.a1_in1k]=773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb
    [timm/resnet50.tv_in1k]=5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888
)

wrong_call() {
    echo "error: $*; see tools/get_voc.sh --help" >&2
    exit 2
}

read_checksums() {
    [ -f "$1" ] || die "$1: there is no such file"
    local sum name
    while IFS=$' *\r' read -r sum name || [ -n "$sum" ]; do
        [ -n "$sum" ] || continue
        [[ $sum =~ ^([[:xdigit:]]{32}){1,2}$ && -n $name ]] ||
            die "$1: \"$sum $name\" is not a line of md5sum or sha256sum"
        given[${name##*/}]=${sum,,}
    done <"$1"
}

parse_arguments() {
    while [ $# -gt 0 ]; do
        case $1 in
        -h | --help) usage && exit ;;
        --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
        --from | --backbone | --checksums | --only | --data)
            [ -n "${2-}" ] || wrong_call "$1 needs a value"
            ;;
        *) wrong_call "unknown option $1" ;;
        esac
        case $1 in
        --from) from=${2%/} ;;
        --backbone) backbone=$2 ;;
        --checksums) read_checksums "$2" ;;
        --only) only=$2 ;;
        --data) data=$2 ;;
        esac
        shift 2
    done
    [[ $only =~ ^(voc|backbone|)$ ]] || wrong_call "--only takes voc or backbone"
    [[ $backbone =~ ^[[:alnum:]][[:alnum:]._-]*/[[:alnum:]._-]+$ ]] ||
        wrong_call "--backbone takes OWNER/NAME, such as timm/resnet50.a1_in1k"
    if [ -f "$from" ]; then from=$(dirname "$from"); fi
}

# Whether a safetensors file ends where its header says that its last tensor does.
is_whole_safetensors() {
    local size header end
    size=$(stat --format=%s "$1")
    header=$(od --address-radix=n --format=d8 --read-bytes=8 "$1")
    ((header > 0 && header < size)) || return 1
    end=$(head --bytes=$((8 + header)) "$1" | tail --bytes=+9 | tr -d ' \n\0' |
        grep -aoP '"data_offsets":\[\d+,\K\d+' | sort -n | tail -n 1)
    ((8 + header + end == size))
}

# is_intact FILE CHECKSUM: the checksum's length tells its kind. Only a backbone may have none.
is_intact() {
    case ${#2} in
    0) is_whole_safetensors "$1" ;;
    32) [ "$(md5sum <"$1")" = "$2  -" ] ;;
    *) [ "$(sha256sum <"$1")" = "$2  -" ] ;;
    esac
}

# download URL FILE CHECKSUM: leaves an intact FILE, going on from whatever part of it is there.
download() {
    local url=$1 file=$2 sum=$3 status=0 cannot_resume=33
    if [ -f "$file" ] && is_intact "$file" "$sum"; then return; fi
    echo "Downloading $url"
    local fetch=(curl --fail --location --progress-bar --connect-timeout 30 --speed-time 60
        --retry 3 --output "$file" --url "$url")
    "${fetch[@]}" --continue-at - || status=$?
    if [ $status = $cannot_resume ]; then "${fetch[@]}" && status=0; fi
    [ $status = 0 ] || die "could not download $url; run again to resume, or see --help for mirrors"
    is_intact "$file" "$sum" && return
    rm "$file"
    die "$url is not ${sum:+the file with checksum }${sum:-a whole safetensors file};" \
        "the download was discarded"
}

# unpack NAME FOLDER: gets the archive of that name, checks it and unpacks it.
unpack() {
    local name=$1 archive=$from/$1 sum=${given[$1]:-${published[$1]}}
    if [[ $from == *://* ]]; then
        archive=$downloads/$name
        download "$from/$name" "$archive" "$sum"
    else
        [ -f "$archive" ] || die "$archive: there is no such file"
        is_intact "$archive" "$sum" ||
            die "$archive does not have the checksum $sum; if it was repacked, use --checksums"
    fi
    echo "Unpacking $name"
    tar --extract --no-same-owner --file "$archive" --directory "$2" || die "could not unpack $name"
}

has_both_splits() {
    [ -f "$1/ImageSets/Main/trainval.txt" ] && [ -f "$1/ImageSets/Main/test.txt" ]
}

get_voc() {
    local final=$data/VOCdevkit/VOC2007 name
    if [ ! -e "$final" ]; then
        mkdir "$unpacked"
        for name in "${archives[@]}"; do unpack "$name" "$unpacked"; done
        has_both_splits "$unpacked/VOCdevkit/VOC2007" ||
            die "the archives do not hold VOCdevkit/VOC2007 with its trainval and test splits"
        mkdir -p "$data/VOCdevkit"
        mv --no-target-directory "$unpacked/VOCdevkit/VOC2007" "$final"
        rm -f "${archives[@]/#/$downloads/}"
    fi
    has_both_splits "$final" || die "$final lacks the trainval or the test split; move it away"
    echo "VOC2007 is in $final"
}

# The hub keeps a large file in Git LFS, whose pointer states its SHA-256. Prints nothing without.
hub_checksum() {
    curl --fail --location --silent --max-time 30 --range 0-999 \
        "$hub/$backbone/raw/main/model.safetensors" | sed -n 's/^oid sha256://p' || true
}

get_backbone() {
    local name=${backbone#*/}.safetensors
    local final=$data/$name sum=${given[$name]:-${published[$backbone]-}}
    if [ -e "$final" ]; then
        is_intact "$final" "$sum" || die "$final is damaged, or is not $backbone; move it away"
    else
        [ -n "$sum" ] || sum=$(hub_checksum)
        download "$hub/$backbone/resolve/main/model.safetensors" "$downloads/$name" "$sum"
        [ -n "$sum" ] || echo "note: the hub states no checksum, so only the size was checked" >&2
        mv "$downloads/$name" "$final"
    fi
    echo "The backbone is in $final"
}

clean_up() {
    rm -rf "$unpacked"
    rmdir --ignore-fail-on-non-empty "$downloads"
}

parse_arguments "$@"
command -v curl >/dev/null || install_packages curl ca-certificates
downloads=$data/unfinished
unpacked=$downloads/unpacked
mkdir -p "$downloads"
exec 9<"$data"
flock --nonblock 9 || die "another get_voc.sh is working in $data"
trap clean_up EXIT
rm -rf "$unpacked" # left by a run that was killed

[ "$only" = backbone ] || get_voc
[ "$only" = voc ] || get_backbone
