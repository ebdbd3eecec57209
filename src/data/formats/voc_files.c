#include "data/formats/voc.h"

#include <string.h>

#include "base/os/file.h"
#include "base/text/text.h"

static const dc_listing_match none = {-1, -1};

static bool is_single(dc_listing_match match) {
    return match.index >= 0 && match.rival < 0;
}

static void copy_stem(char stem[DC_PATH_SIZE], const char *name) {
    snprintf(stem, DC_PATH_SIZE, "%.*s", (int)(strrchr(name, '.') - name), name);
}

static dc_listing_match xml_of(const dc_voc_files *files, int image) {
    const char *name = files->images.names[image];
    dc_listing_match xml = dc_listing_find(&files->xml, name);
    return xml.index >= 0 ? xml : dc_listing_find_base(&files->xml, name);
}

dc_listing_match dc_voc_image_of(const dc_voc_files *files, int xml) {
    char stem[DC_PATH_SIZE], image_stem[DC_PATH_SIZE];
    copy_stem(stem, files->xml.names[xml]);
    dc_listing_match image = dc_listing_find(&files->images, stem);
    if (image.rival >= 0) return image;
    if (image.index < 0) image = dc_listing_find_base(&files->images, stem);
    if (!is_single(image)) return none;
    copy_stem(image_stem, files->images.names[image.index]);
    dc_listing_match owner = xml_of(files, image.index);
    return strcmp(stem, image_stem) == 0 || (is_single(owner) && owner.index == xml) ? image : none;
}

dc_listing_match dc_voc_named_image(const dc_voc_files *files, int xml, const char *file_name) {
    const char *own = files->xml.names[xml];
    char beside[DC_PATH_SIZE];
    snprintf(beside, sizeof beside, "%.*s%s", (int)(dc_base_name(own) - own), own,
             dc_base_name(file_name));
    dc_listing_match image = dc_listing_find(&files->images, beside);
    if (image.index < 0) image = dc_listing_find(&files->images, file_name);
    return image.index >= 0 && xml_of(files, image.index).index < 0 ? image : none;
}

/* As a.png is not the image of a.jpg.xml. */
static bool differ_in_type(const char *name, const char *xml) {
    char stem[DC_PATH_SIZE];
    copy_stem(stem, xml);
    return dc_file_kind_of(name) == DC_FILE_IMAGE && dc_file_kind_of(stem) == DC_FILE_IMAGE &&
           dc_strcasecmp(strrchr(name, '.'), strrchr(stem, '.')) != 0;
}

static dc_voc_listed listed_image(const dc_voc_files *files, dc_listing_match image) {
    dc_listing_match xml = is_single(image) ? xml_of(files, image.index) : none;
    if (is_single(xml) && dc_voc_image_of(files, xml.index).index == image.index)
        return (dc_voc_listed){xml, none, false};
    return (dc_voc_listed){none, image, false};
}

dc_voc_listed dc_voc_find_listed(const dc_voc_files *files, const char *name) {
    const bool has_folder = strchr(name, '/') != NULL;
    for (const char *end = name; end; end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL) {
        dc_listing_match xml = dc_listing_find(&files->xml, end);
        dc_listing_match image = dc_listing_find(&files->images, end);
        if (xml.index >= 0 &&
            (image.index < 0 || !differ_in_type(end, files->xml.names[xml.index])))
            return (dc_voc_listed){xml, none, false};
        if (image.index >= 0) return listed_image(files, image);
    }
    dc_voc_listed found = {dc_listing_find_base(&files->xml, name), none, has_folder};
    if (found.xml.index < 0) found.bare_image = dc_listing_find_base(&files->images, name);
    return found;
}
