#include "nn/conv/cudnn/config.h"

/* A choice's words hold this. */
typedef struct {
    int32_t engine; /* its global index. This and the count are -1 if they could not be read. */
    int32_t knob_count, knob_type[DC_CUDNN_MAX_KNOBS], knob_value[DC_CUDNN_MAX_KNOBS];
} recipe;
_Static_assert(sizeof(recipe) <= sizeof((dc_choice){0}.words), "a choice's words hold a recipe");

/* An engine's notes of one kind, as a bit set. All are set if cuDNN does not say. */
static uint64_t notes_of(dc_cudnn_item engine, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type) {
    int notes[64], count = dc_cudnn_get(engine, name, type, DC_COUNT(notes), notes);
    uint64_t set = count < 0 ? UINT64_MAX : 0;
    for (int i = 0; i < count; i++) set |= (uint64_t)1 << notes[i];
    return set;
}

static bool engine_suits(bool in_fp32, dc_cudnn_item engine) {
    uint64_t inexact = 1 << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC |
                       1 << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION |
                       1 << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS |
                       1 << CUDNN_NUMERICAL_NOTE_FFT | 1 << CUDNN_NUMERICAL_NOTE_WINOGRAD;
    if (in_fp32) inexact |= 1 << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    /* Compiling takes seconds for each layer and image shape. */
    uint64_t slow = 1 << CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    return !(notes_of(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE) &
             inexact) &&
           !(notes_of(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE) & slow);
}

static recipe read_recipe(dc_cudnn_item config, dc_cudnn_item engine) {
    enum { ROOM = DC_CUDNN_MAX_KNOBS + 1 }; /* to tell a full list from one that was cut */
    recipe r = {.engine = -1, .knob_count = -1};
    int64_t index = 0, value = 0;
    if (dc_cudnn_get(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &index) >= 0)
        r.engine = (int32_t)index;
    dc_cudnn_item knobs[ROOM];
    if (!dc_cudnn_create_all(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, knobs, ROOM)) return r;
    r.knob_count = dc_cudnn_get(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                                CUDNN_TYPE_BACKEND_DESCRIPTOR, ROOM, knobs);
    bool whole = r.knob_count >= 0 && r.knob_count < ROOM;
    for (int i = 0; whole && i < r.knob_count; i++) {
        whole = dc_cudnn_get(knobs[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1,
                             &r.knob_type[i]) >= 0 &&
                dc_cudnn_get(knobs[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, 1,
                             &value) >= 0;
        r.knob_value[i] = (int32_t)value;
    }
    if (!whole) r.knob_count = -1;
    dc_cudnn_destroy_all(knobs, ROOM);
    return r;
}

bool dc_cudnn_config_suits(bool in_fp32, dc_cudnn_item config, dc_choice *choice) {
    dc_cudnn_item engine;
    if (!dc_cudnn_create_all(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine, 1)) return false;
    bool suits = dc_cudnn_get(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                              &engine) >= 0 &&
                 engine_suits(in_fp32, engine);
    *choice = (dc_choice){0};
    if (suits) {
        recipe r = read_recipe(config, engine);
        memcpy(choice->words, &r, sizeof r);
    }
    cudnnBackendDestroyDescriptor(engine);
    return suits;
}

int dc_cudnn_engine_of(const dc_choice *choice) {
    recipe r;
    memcpy(&r, choice->words, sizeof r);
    return r.engine;
}

static dc_cudnn_item make_knob(cudnnBackendKnobType_t type, int64_t value) {
    return dc_cudnn_make(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                         (dc_cudnn_attribute[]){
                             DC_CUDNN_VALUE(KNOB_CHOICE_KNOB_TYPE, KNOB_TYPE, type),
                             DC_CUDNN_VALUE(KNOB_CHOICE_KNOB_VALUE, INT64, value),
                             {0},
                         });
}

dc_cudnn_config dc_cudnn_config_new(dc_cudnn_item graph, const dc_choice *choice) {
    dc_cudnn_config c = {0};
    recipe r;
    memcpy(&r, choice->words, sizeof r);
    if (!graph || r.engine < 0 || r.knob_count < 0 || r.knob_count > DC_CUDNN_MAX_KNOBS) return c;
    int64_t index = r.engine;
    c.engine = dc_cudnn_make(CUDNN_BACKEND_ENGINE_DESCRIPTOR,
                             (dc_cudnn_attribute[]){
                                 DC_CUDNN_ITEM(ENGINE_OPERATION_GRAPH, graph),
                                 DC_CUDNN_VALUE(ENGINE_GLOBAL_INDEX, INT64, index),
                                 {0},
                             });
    if (!c.engine) return c;
    for (int i = 0; i < r.knob_count; i++) {
        c.knobs[i] = make_knob((cudnnBackendKnobType_t)r.knob_type[i], r.knob_value[i]);
        if (!c.knobs[i]) return c;
    }
    c.root = dc_cudnn_make(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                           (dc_cudnn_attribute[]){
                               DC_CUDNN_ITEM(ENGINECFG_ENGINE, c.engine),
                               {CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                r.knob_count, r.knob_count ? c.knobs : NULL},
                               {0},
                           });
    return c;
}

void dc_cudnn_config_release(dc_cudnn_config *config) {
    dc_cudnn_destroy_all(&config->root, 1);
    dc_cudnn_destroy_all(config->knobs, DC_CUDNN_MAX_KNOBS);
    dc_cudnn_destroy_all(&config->engine, 1);
    *config = (dc_cudnn_config){0};
}
