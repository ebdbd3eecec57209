#!/usr/bin/env bash
# usage: tests/cross/windows.sh BUILD BUILD_WINDOWS
# The programs for Windows, from the zip that cpack makes, under Wine. It adds a drive to $WINEPREFIX.
# shellcheck source=tests/cross/commands.sh
source "$(dirname "$0")/commands.sh"
export LC_ALL=C.UTF-8 # Wine takes this for the encoding of names

quietly cpack --config "$target/CPackConfig.cmake" -B package
unzip -q package/*.zip -d "Program Files é"
programs=$(echo "$PWD/Program Files é"/*/bin)
cp "$target/tests/library_job.exe" "$programs"
unset WINEPATH

echo "The zip has each DLL that Windows lacks, including those that Wine would supply"
of_windows='api-ms-win-.*|advapi32|bcrypt|crypt32|iphlpapi|kernel32|secur32|shell32|user32|wldap32'
x86_64-w64-mingw32-objdump -p "$programs"/* | sed -n 's/.*DLL Name: \(.*\)/\L\1/p' | sort -u |
    grep -vxE "($of_windows|ws2_32|wsock32)\.dll" |
    while read -r name; do [ -e "$programs/$name" ] || fail "the zip lacks $name"; done

become() {
    exec wine "$programs/$1.exe" "${@:2}"
}

check_commands

echo "Drive letters, backslashes, any script, and more than 260 characters"
ln -sfn "$PWD" "$WINEPREFIX/dosdevices/t:"
long=$(printf '猫 🐈 %0120d/данные %0120d/%060d' 1 2 3)
far=T:\\${long//\//\\}
mkdir -p "$long"
cp -r data/shapes "$long/形"
cp $images/000001.jpg "$long/写真.jpg"
quietly detc data check "$far\\形\\"
quietly detc init "$far\\形" --out "$far\\設定.json" --model small --pretrained None
expect_text "$long/設定.json" "/形/"
quietly detc data check "$far\\設定.json"
quietly detc train 'T:\run.json' --work-dir "$far\\w"
cmp {w,"$long"/w}/epoch_2.pt
detc detect "$far\\w\\epoch_2.pt" "$far\\*.jpg" --json --score 0 --draw "$far\\絵" >found.json
expect_text found.json 写真.jpg
[ -s "$long/絵/写真.jpg" ] || fail "nothing was drawn"
expect_error 2 "which is an input" detc export w/epoch_2.pt --weights 't:\W\EPOCH_2.PT'

echo "Each label format reads back from such a folder"
"$build/detc" data convert data/shapes/ImageSets/Main/test.txt --out listed.json 2>/dev/null
for format in coco voc yolo; do
    quietly detc data convert "$far\\形\\ImageSets\\Main\\test.txt" --out "$far\\$format" --format $format
    quietly detc data check "$far\\$format"
    diff <(boxes listed.json | cut -d' ' -f1,2) <(boxes "$long/$format" | cut -d' ' -f1,2)
done

echo "A download from a server on loopback has its checksum checked"
python3 "$root/tests/cli/zoo_server.py" w/epoch_2.pt &
job=$!
until [ -s port.txt ]; do
    kill -0 $job
    sleep 0.05
done
unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY
HF_ENDPOINT=http://127.0.0.1:$(<port.txt)/plain XDG_CACHE_HOME=$far \
    expect_error 1 "does not have the SHA-256 checksum" detc pull resnet18.a1_in1k
kill $job
wait $job || job=

echo "Several GPUs are refused"
expect_error 1 "for several GPUs use Linux" detc train run.json --work-dir ranks --gpus 0,1
