/* Algorithms from cuDNN: its heuristics list engines for a graph, and each may yield a plan. */
#include <stdio.h>
#include <stdlib.h>

#include "nn/algorithm.h"
#include "nn/conv/cudnn/config.h"

enum { MOST_ENGINES = 48 }; /* from one heuristic */

typedef struct {
    dc_cudnn_item plan;
    int engine;
    bool reads_bias, reads_addend;
} engine_plan;

static void release(void *state) {
    cudnnBackendDestroyDescriptor(((engine_plan *)state)->plan);
    free(state);
}

static bool run(const void *state, const dc_launch *k, bool report) {
    const engine_plan *e = state;
    int64_t ids[] = {DC_CUDNN_RESULT_ID, DC_PRODUCT_FIRST + 1, DC_PRODUCT_SECOND + 1,
                     DC_PRODUCT_BIAS + 1, DC_PRODUCT_ADDEND + 1};
    const void *addresses[] = {k->out[0], k->in[DC_PRODUCT_FIRST], k->in[DC_PRODUCT_SECOND],
                               k->in[DC_PRODUCT_BIAS], k->in[DC_PRODUCT_ADDEND]};
    int count = 3 + e->reads_bias + e->reads_addend;
    dc_cudnn_item pack = dc_cudnn_make(
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
        (dc_cudnn_attribute[]){
            {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids},
            {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, addresses},
            DC_CUDNN_VALUE(VARIANT_PACK_WORKSPACE, VOID_PTR, k->scratch),
            {0},
        });
    cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM;
    if (pack) {
        status = cudnnBackendExecute(dc_gpu_of(k->device)->cudnn, e->plan, pack);
        cudnnBackendDestroyDescriptor(pack);
    }
    if (status != CUDNN_STATUS_SUCCESS) {
        char what[64];
        snprintf(what, sizeof what, "a convolution by cuDNN's engine %d", e->engine);
        if (report) dc_cudnn_ok(k->device, status, what);
        return false;
    }
    if (DC_ATTRS_AS(dc_conv_problem, k).has_bias && !e->reads_bias) dc_conv_epilogue_cuda(k);
    return true;
}

/* Every engine that runs comes through here, whether a heuristic or the cache named it. */
static bool build(dc_gpu *gpu, const dc_conv_problem *p, const dc_cudnn_graph *graph,
                  dc_cudnn_item config, const dc_choice *choice, dc_algorithm *out) {
    int engine = dc_cudnn_engine_of(choice);
    if (dc_engine_is_excluded(&gpu->excluded, engine, p->pass == DC_CONV_FORWARD)) return false;
    dc_cudnn_item plan =
        dc_cudnn_make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                      (dc_cudnn_attribute[]){
                          DC_CUDNN_VALUE(EXECUTION_PLAN_HANDLE, HANDLE, gpu->cudnn),
                          DC_CUDNN_ITEM(EXECUTION_PLAN_ENGINE_CONFIG, config),
                          {0},
                      });
    if (!plan) return false;
    int64_t workspace = 0;
    bool fits = dc_cudnn_get(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
                             &workspace) >= 0 &&
                (size_t)workspace <= gpu->device.options.workspace_limit;
    engine_plan *e = fits ? dc_alloc(gpu->device.ctx, 1, sizeof *e) : NULL;
    if (!e) {
        cudnnBackendDestroyDescriptor(plan);
        return false;
    }
    *e = (engine_plan){plan, engine, graph->reads_bias, graph->reads_addend};
    *out = (dc_algorithm){.run = run, .release = release, .state = e, .workspace = workspace};
    return true;
}

/* Fills `configs`, which the caller has created, and returns how many. */
static int list_engines(dc_cudnn_item graph, cudnnBackendHeurMode_t mode, dc_cudnn_item *configs) {
    dc_cudnn_item heuristic = dc_cudnn_make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                                            (dc_cudnn_attribute[]){
                                                DC_CUDNN_ITEM(ENGINEHEUR_OPERATION_GRAPH, graph),
                                                DC_CUDNN_VALUE(ENGINEHEUR_MODE, HEUR_MODE, mode),
                                                {0},
                                            });
    if (!heuristic) return 0;
    int count = dc_cudnn_get(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_ENGINES, configs);
    cudnnBackendDestroyDescriptor(heuristic);
    return count;
}

/* The fallback heuristic's engines are slow, and serve only where the quick one has nothing. */
static int offer(dc_gpu *gpu, const dc_conv_problem *p, bool fused, int most, dc_algorithm *out) {
    const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    bool needs_fallback = !p->has_bias || !fused;
    bool in_fp32 = p->dtype == DC_F32 && gpu->device.options.precision != DC_PRECISION_TF32;
    dc_cudnn_graph graph = dc_cudnn_graph_new(gpu, p, fused);
    int count = 0;
    for (int m = 0; graph.root && !count && m <= needs_fallback; m++) {
        dc_cudnn_item configs[MOST_ENGINES];
        if (!dc_cudnn_create_all(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, configs, MOST_ENGINES)) break;
        int listed = list_engines(graph.root, modes[m], configs);
        for (int i = 0; i < listed && count < most; i++) {
            dc_choice choice;
            if (dc_cudnn_config_suits(in_fp32, configs[i], &choice) &&
                build(gpu, p, &graph, configs[i], &choice, &out[count]))
                out[count++].choice = choice;
        }
        dc_cudnn_destroy_all(configs, MOST_ENGINES);
    }
    dc_cudnn_graph_release(&graph);
    return count;
}

static bool rebuild(dc_gpu *gpu, const dc_conv_problem *p, bool fused, const dc_choice *choice,
                    dc_algorithm *out) {
    dc_cudnn_graph graph = dc_cudnn_graph_new(gpu, p, fused);
    dc_cudnn_config config = dc_cudnn_config_new(graph.root, choice);
    bool built = config.root && build(gpu, p, &graph, config.root, choice, out);
    dc_cudnn_config_release(&config);
    dc_cudnn_graph_release(&graph);
    return built;
}

static int offer_fused(dc_gpu *gpu, const void *p, int most, dc_algorithm *out) {
    return offer(gpu, p, true, most, out);
}

static int offer_unfused(dc_gpu *gpu, const void *p, int most, dc_algorithm *out) {
    return ((const dc_conv_problem *)p)->has_bias ? offer(gpu, p, false, most, out) : 0;
}

static bool rebuild_fused(dc_gpu *gpu, const void *p, const dc_choice *choice, dc_algorithm *out) {
    return rebuild(gpu, p, true, choice, out);
}

static bool rebuild_unfused(dc_gpu *gpu, const void *p, const dc_choice *choice,
                            dc_algorithm *out) {
    return rebuild(gpu, p, false, choice, out);
}

const dc_algorithm_source dc_cudnn_algorithms = {offer_fused, rebuild_fused};
const dc_algorithm_source dc_cudnn_unfused_algorithms = {offer_unfused, rebuild_unfused};
