#!/usr/bin/env bash
# Names on drawn pictures. Unicode has two spellings of some words, which must look the same.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
[ -e "$build/libdetc_fonts.so" ] || skip "detc was built without the font libraries"
command -v ffmpeg >/dev/null || skip "there is no ffmpeg program"
export FONTCONFIG_FILE=$PWD/fonts.conf
mkdir fonts
for file in dejavu/DejaVuSans.ttf wqy/wqy-microhei.ttc noto/NotoSansDevanagari-Regular.ttf; do
    [ -e /usr/share/fonts/truetype/$file ] || skip "there is no font $file"
    ln -s /usr/share/fonts/truetype/$file fonts
done
cat >fonts.conf <<END
<fontconfig><dir>$PWD/fonts</dir><cachedir>$PWD/cache</cachedir>
<alias><family>sans-serif</family><prefer><family>DejaVu Sans</family></prefer></alias></fontconfig>
END
ffmpeg -v error -f lavfi -i color=black:s=800x600 -frames:v 1 a.png
detc=$build/detc

# draw NAME: a box of that class, as tag.png, with the notes in notes.txt. NAME is JSON's text.
draw() {
    cat >labels.json <<END
{"images": [{"id": 1, "file_name": "a.png", "width": 800, "height": 600}],
 "categories": [{"id": 1, "name": "$1"}],
 "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 700, 500]}]}
END
    "$detc" data check labels.json --images . --draw out >/dev/null 2>notes.txt ||
        fail "$1: $(cat notes.txt)"
    mv "$(find out -name a.png)" tag.png
}

# look NAME [COLUMNS]: a hash of its picture, or of the first columns. Every letter must be known.
look() {
    draw "$1"
    ! grep squares notes.txt >&2 || fail "no font was found for $1"
    if [ $# = 1 ]; then cksum <tag.png; else ffmpeg -v error -i tag.png -vf "crop=$2:ih:0:0" -f crc -; fi
}

# compare A same|differs B [COLUMNS]
compare() {
    local a b relation=differs
    a=$(look "$1" "${@:4}") || exit
    b=$(look "$3" "${@:4}") || exit
    [ "$a" != "$b" ] || relation=same
    [ $relation = "$2" ] || fail "$1 and $3: $relation"
}

echo "Accents are drawn, however they are written"
compare 'caf\u00e9' same 'cafe\u0301'
compare 'caf\u00e9' differs cafe

echo "Other fonts supply what the first lacks"
compare 'a 猫' differs 'a 犬'
compare 'a बिल्ली' differs 'a कुत्ता'

echo "Arabic is joined: the letters give their initial, ligated and isolated forms"
compare '\u0633\u0644\u0627\u0645' same '\ufeb3\ufefc\ufee1'

echo "Hebrew begins at the right, and a Latin word after it lies to its left"
compare '\u05d0\u05d1\u05d2' same '\u05d3\u05d1\u05d2' 16
compare '\u05d0\u05d1\u05d2' differs '\u05d0\u05d1\u05d3' 16
compare '\u05d0 bed' same bed 16

echo "A letter that no font has gets a note"
draw '\u0e01'
expect_text notes.txt "are drawn as squares; install a font"

echo "With no font, no plugin or no libraries, the built-in letters are used"
rm -r fonts/* cache
compare 'caf\u00e9' same cafe
draw 猫
expect_text notes.txt "install a font"
mv tag.png built_in.png
! ldd "$detc" "$build/libdetc.so" | grep -E 'harfbuzz|freetype|fontconfig' || fail "it is linked"
mkdir -p bare/bin
cp "$detc" bare/bin
detc=bare/bin/detc
draw 猫
expect_text notes.txt "install libfreetype-dev"
cmp tag.png built_in.png
sed 's/libharfbuzz\.so/libnoharfbz.so/' "$build/libdetc_fonts.so" >bare/bin/libdetc_fonts.so
draw 猫
expect_text notes.txt "libharfbuzz0b"
cmp tag.png built_in.png
