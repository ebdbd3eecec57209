# shellcheck shell=bash
# Writing small label files.

# object NAME XMIN YMIN XMAX YMAX: one line of VOC XML.
object() {
    printf '<object><name>%s</name><bndbox><xmin>%s</xmin><ymin>%s</ymin>' "${@:1:3}"
    printf '<xmax>%s</xmax><ymax>%s</ymax></bndbox></object>\n' "${@:4}"
}

# annotate FILE [OBJECT]...: the objects start on line 2.
annotate() {
    printf '%s\n' '<annotation>' "${@:2}" '</annotation>' >"$1"
}

# coco FILE IMAGE_NAME...: a "cell" in each image, and a category with no object, as Roboflow has.
coco() {
    local file=$1 images='' boxes='' id=0 name
    for name in "${@:2}"; do
        id=$((id + 1))
        images+="${images:+,}{\"id\":$id,\"file_name\":\"$name\"}"
        boxes+="${boxes:+,}{\"id\":$id,\"image_id\":$id,\"category_id\":1,\"bbox\":[9,9,40,40]}"
    done
    mkdir -p "$(dirname "$file")"
    echo "{\"images\":[$images],\"annotations\":[$boxes],
           \"categories\":[{\"id\":0,\"name\":\"cells\"},{\"id\":1,\"name\":\"cell\"}]}" >"$file"
}

# images FOLDER NUMBER... and labels FOLDER NUMBER... copy those of make_shapes' folder "shapes".
copy() {
    mkdir -p "$3"
    for n in "${@:4}"; do cp "shapes/$1/$(printf %06d "$n").$2" "$3/$n.$2"; done
}
images() { copy JPEGImages jpg "$@"; }
labels() { copy Annotations xml "$@"; }
both() { images "$@" && labels "$@"; }
