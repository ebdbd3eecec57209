// usage: onnx_detect MODEL.onnx PHOTO.jpg [LEAST_SCORE]
// Lists the objects in a photo, with the file of `detc export CKPT --onnx MODEL.onnx`. It needs
// ONNX Runtime, libjpeg and cJSON, and nothing of detc. docs/guides/deploy.md says how to build it.
#include <cjson/cJSON.h>
#include <onnxruntime_cxx_api.h>

#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <jpeglib.h> // after <cstdio>, which it needs

struct Image {
    std::vector<uint8_t> rgb;
    int64_t shape[3]; // height, width, 3
};

// The pixels as they are stored: EXIF's orientation is not applied. On a bad file, libjpeg prints
// the reason and exits.
static Image read_jpeg(const char *path) {
    FILE *file = std::fopen(path, "rb");
    if (!file) throw std::runtime_error(std::string("cannot open ") + path);
    jpeg_decompress_struct jpeg;
    jpeg_error_mgr errors;
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&jpeg);
    jpeg_stdio_src(&jpeg, file);
    jpeg_read_header(&jpeg, TRUE);
    jpeg.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg);
    const size_t stride = 3 * size_t{jpeg.output_width};
    Image image{std::vector<uint8_t>(stride * jpeg.output_height),
                {jpeg.output_height, jpeg.output_width, 3}};
    while (jpeg.output_scanline < jpeg.output_height) {
        uint8_t *row = &image.rgb[stride * jpeg.output_scanline];
        jpeg_read_scanlines(&jpeg, &row, 1);
    }
    jpeg_destroy_decompress(&jpeg);
    std::fclose(file);
    return image;
}

static std::vector<std::string> class_names(const Ort::Session &session) {
    Ort::AllocatorWithDefaultOptions allocator;
    auto text = session.GetModelMetadata().LookupCustomMetadataMapAllocated("classes", allocator);
    std::unique_ptr<cJSON, decltype(&cJSON_Delete)> list(cJSON_Parse(text.get()), cJSON_Delete);
    if (!list) throw std::runtime_error("the model names no classes, so it is not one of detc's");
    std::vector<std::string> names;
    for (cJSON *name = list->child; name; name = name->next) names.push_back(name->valuestring);
    return names;
}

int main(int argc, char **argv) try {
    if (argc < 3) {
        std::fputs("usage: onnx_detect MODEL.onnx PHOTO.jpg [LEAST_SCORE]\n", stderr);
        return 2;
    }
    const float least = argc > 3 ? std::stof(argv[3]) : 0.5f;
    Ort::Env env;
    env.DisableTelemetryEvents();
    Ort::Session session(env, argv[1], Ort::SessionOptions());
    const std::vector<std::string> names = class_names(session);

    Image image = read_jpeg(argv[2]);
    auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    auto input = Ort::Value::CreateTensor(memory, image.rgb.data(), image.rgb.size(), image.shape, 3);
    const char *inputs[] = {"image"}, *outputs[] = {"boxes", "scores", "labels"};
    auto found = session.Run(Ort::RunOptions(), inputs, &input, 1, outputs, 3);

    const float *box = found[0].GetTensorData<float>(), *scores = found[1].GetTensorData<float>();
    const int64_t *labels = found[2].GetTensorData<int64_t>();
    const size_t count = found[1].GetTensorTypeAndShapeInfo().GetElementCount();
    for (size_t i = 0; i < count && scores[i] >= least; i++, box += 4)
        std::printf("%s %.3f from (%.1f, %.1f) to (%.1f, %.1f)\n", names.at(labels[i]).c_str(),
                    scores[i], box[0], box[1], box[2], box[3]);
} catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
