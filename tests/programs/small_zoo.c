/* In place of src/io/zoo/models.c, a list of small files that cli/zoo makes. ZOO_SHA256,
 * ZOO_MD5 and ZOO_SIZE describe its detector, and ZOO_HOST is its server. */
#include <stdlib.h>

#include "io/zoo/zoo.h"

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

const dc_zoo_model *dc_zoo_models(void) {
    static const char *const names[] = {"first", "second", "third", NULL};
    static char start[9], url[256];
    static dc_zoo_model models[6];
    if (models[0].name) return models;
    const char *sum = variable("ZOO_SHA256");
    int64_t size = strtoll(variable("ZOO_SIZE"), NULL, 10);
    snprintf(start, sizeof start, "%s", sum);
    snprintf(url, sizeof url, "%s/plain/elsewhere.pth", variable("ZOO_HOST"));
    models[0] = (dc_zoo_model){"tiny-shapes", "/a/model.pt", sum,   size,
                               "MIT",         "zoo.json",    names, .box_ap = 1};
    models[1] = (dc_zoo_model){"elsewhere", url, start, size - 100, .licence = "MIT"};
    models[2] =
        (dc_zoo_model){"resnet50.tv_in1k", "/b/model.safetensors", sum, size, .licence = "MIT"};
    models[3] =
        (dc_zoo_model){"resnet50.a1_in1k", "/c/model.safetensors", sum, size, .licence = "MIT"};
    models[4] = (dc_zoo_model){"by-md5", url, NULL, size, "MIT", .md5 = variable("ZOO_MD5")};
    return models;
}
