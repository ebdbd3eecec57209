/* A block stays on its multiprocessor and takes one tile after another, all in the same columns.
 * One thread feeds a ring of stages in shared memory, each with 64 channels of one tap. One or two
 * warpgroups multiply 64 rows each. A warp then finishes its own 16 rows, a chunk of 64 columns at
 * a time: through a slot in shared memory, where the addend has been waiting and from where the
 * chunk is stored. So warps wait for one another only through the ring.
 *
 * Whatever only moves a map of bytes sees it as one of 16 bits, with half as many channels. */
#include "nn/hopper/launch.cuh"
#include "nn/hopper/worker.cuh"

/* The workers of a wide tile need more than an even share of the registers, and only a whole
 * warpgroup can give them its own. Two blocks of narrower tiles share a multiprocessor. */
static constexpr int feeding_threads(int columns) {
    return columns == 256 ? 4 * DC_WARP : 1 * DC_WARP;
}

template <typename T, dc_byte_format FORMAT, int COLUMNS, bool TRANSPOSED, bool CHAINED>
static __global__ void __launch_bounds__(2 * GROUP + feeding_threads(COLUMNS),
                                         COLUMNS == 256 ? 1 : 2)
    convolve(const __grid_constant__ arguments a) {
    const dc_hopper_tiling &t = a.p.tiling;
    const int warp = uniform(threadIdx.x / DC_WARP);
    const ring<COLUMNS> r(t);
    r.init_barriers(t.cluster * t.rows / WARP_ROWS);
    if (threadIdx.x == DC_WARP) {
        prefetch_map(a.x);
        prefetch_map(a.weight);
        if (a.stores_y) prefetch_map(a.y);
    }
    if (t.cluster > 1)
        cluster_sync();
    else
        __syncthreads();
    wait_for_earlier_kernels();
    if (warp >= t.rows / WARP_ROWS) {
        if (COLUMNS == 256) DC_PTX("setmaxnreg.dec.sync.aligned.u32 40;");
        if (warp == t.rows / WARP_ROWS && elected())
            feeder<COLUMNS>{a, r, tiles(a.p, a.rows, COLUMNS)}.template run<TRANSPOSED, CHAINED>();
    } else {
        if (COLUMNS == 256) DC_PTX("setmaxnreg.inc.sync.aligned.u32 232;");
        worker<T, FORMAT, COLUMNS, TRANSPOSED, CHAINED>(a, r, warp).run();
    }
}

using kernel = void (*)(arguments);

template <typename T, dc_byte_format FORMAT, bool TRANSPOSED>
static kernel kernel_of_width(const arguments &a) {
    if constexpr (!TRANSPOSED)
        if (a.chained) return convolve<T, FORMAT, DC_HOPPER_CHAINED_IN, false, true>;
    if constexpr (FORMAT == DC_UNQUANTIZED)
        if (a.p.tiling.columns == 64) return convolve<T, FORMAT, 64, TRANSPOSED, false>;
    return a.p.tiling.columns == 128 ? convolve<T, FORMAT, 128, TRANSPOSED, false>
                                     : convolve<T, FORMAT, 256, TRANSPOSED, false>;
}

template <typename T> static kernel kernel_of_type(const arguments &a) {
    return a.p.transposed ? kernel_of_width<T, DC_UNQUANTIZED, true>(a)
                          : kernel_of_width<T, DC_UNQUANTIZED, false>(a);
}

static kernel kernel_for(const arguments &a) {
    if (a.p.x.format)
        DC_WITH_FORMAT(a.p.x.format, FORMAT,
                       return kernel_of_width<__nv_bfloat16, FORMAT, false>(a));
    return a.p.dtype == DC_F16 ? kernel_of_type<__half>(a) : kernel_of_type<__nv_bfloat16>(a);
}

static arguments arguments_of(const dc_launch *k) {
    arguments a = {};
    a.p = DC_ATTRS_AS(dc_hopper_problem, k);
    a.rows = dc_conv_rows(&a.p.shape);
    a.steps = dc_hopper_steps(&a.p);
    if (a.p.x.format) a.p.shape.source.channels /= 2;
    if (a.p.y.format) a.y_factor = 1 / a.p.y.scale;
    a.scales = (const float *)k->in[DC_QUANTIZED_SCALES];
    a.addend = k->in[DC_PRODUCT_ADDEND];
    a.bias = k->in[DC_PRODUCT_BIAS];
    a.shortcut_bias = k->in[DC_HOPPER_SHORTCUT_BIAS];
    a.chained_bias = k->in[DC_HOPPER_CHAINED_BIAS];
    a.mask = (const unsigned *)k->in[DC_HOPPER_MASK];
    a.next_weight = k->in[DC_HOPPER_NEXT_WEIGHT];
    if (a.next_weight) a.next_bytes = (int)dc_spec_size(k->in_spec[DC_HOPPER_NEXT_WEIGHT]);
    a.stores_y = k->out[DC_HOPPER_Y];
    a.signs = (unsigned *)k->out[DC_HOPPER_SIGNS];
    a.sums = (float *)k->out[DC_HOPPER_SUMS];
    a.chained = k->out[DC_HOPPER_CHAINED];
    a.chained_signs = (unsigned *)k->out[DC_HOPPER_CHAINED_SIGNS];
    if (a.chained) a.chained_out = dc_spec_columns(k->out_spec[DC_HOPPER_CHAINED]);
    a.chains_f32 = k->out_spec[DC_HOPPER_CHAINED].dtype == DC_F32;
    return a;
}

static bool map_operands(arguments &a, const dc_launch *k) {
    const dc_hopper_problem &p = a.p;
    const int in = p.shape.source.channels, taps = p.shape.source.kernel * p.shape.source.kernel;
    const void *const *inputs = k->in;
    return map_source(&a.x, inputs[DC_PRODUCT_FIRST], p.shape, p.shape.source, p.tiling.rows) &&
           map_matrix(&a.weight, inputs[DC_PRODUCT_SECOND], p.transposed ? in : p.shape.out,
                      taps * (p.transposed ? p.shape.out : in), CHUNK) &&
           (!p.shortcut.channels ||
            (map_source(&a.shortcut_x, inputs[DC_HOPPER_SHORTCUT_X], p.shape, p.shortcut,
                        p.tiling.rows) &&
             map_matrix(&a.shortcut_weight, inputs[DC_HOPPER_SHORTCUT_WEIGHT], p.shape.out,
                        p.shortcut.channels, CHUNK))) &&
           (!a.chained || map_matrix(&a.chained_weight, inputs[DC_HOPPER_CHAINED_WEIGHT],
                                     a.chained_out, p.shape.out, CHUNK)) &&
           (!a.stores_y || map_matrix(&a.y, k->out[DC_HOPPER_Y], a.rows,
                                      p.shape.out / (p.y.format ? 2 : 1), WARP_ROWS));
}

void dc_hopper_conv_cuda(const dc_launch *k) {
    arguments a = arguments_of(k);
    const dc_hopper_tiling &t = a.p.tiling;
    if (expect_maps(k, map_operands(a, k)))
        launch_early(k, kernel_for(a), a, t.blocks, t.cluster,
                     2 * t.rows + feeding_threads(t.columns), dc_hopper_shared_bytes(&t));
}
