/* dc_stem as products whose rows are the 64 filters, held in registers, and whose columns are a row
 * of the convolution's pixels. In shared memory an image's pixel takes 8 bytes, so at stride 2 one
 * window starts 16 bytes after the last. That is just how a product's second operand lies, and the
 * image serves as one without being unfolded. An eighth tap, whose weights are zero, fills up each
 * row of the kernel. A warpgroup walks down a tile, and pools in its registers. */
#include "nn/hopper/launch.cuh"
#include "nn/hopper/results.cuh"

enum {
    POOL_ROWS = 8,
    POOL_COLUMNS = 30, /* as many as a column of the image for each thread gives */
    IMAGE_ROWS = 4 * POOL_ROWS + DC_STEM_KERNEL,
    PIXEL_BYTES = 8,
    IMAGE_PITCH = GROUP * PIXEL_BYTES,
    /* The spare columns' windows reach past the end, and compute-sanitizer reckons a row more. */
    IMAGE_BYTES = (IMAGE_ROWS + 1) * IMAGE_PITCH + 64,
    PRODUCTS = 2 * DC_STEM_KERNEL, /* each of four taps */
    OWN_COLUMNS = CHUNK / 8,       /* of pooled pixels, for each thread */
    BLOCKS_PER_SM = 4
};

struct operands {
    const void *images, *weight, *bias;
    void *pooled;
    int height, width, pooled_height, pooled_width;
    int down, across, tiles;
};

/* A thread has two neighbouring filters. Of a row of the convolution it has the pixels 2 p and 2 p
 * + 1, where p is 4 j + lane % 4: the first two in the window of pooled pixel p. */
template <typename T> struct walker {
    using conv_row = unsigned[OWN_COLUMNS][2];
    const operands &o;
    const int quarter = threadIdx.x % 4, filter = threadIdx.x / 4 * 2;
    unsigned taps[PRODUCTS][4];
    float2 bias;
    int image, top, left; /* of the tile, in pooled pixels */

    DC_INLINE void load_filters() {
        bias = unpack<T>(((const unsigned *)o.bias)[filter / 2]);
        DC_UNROLLED (i, PRODUCTS)
            DC_UNROLLED (j, 4) {
                const int row = (filter + j % 2) * DC_STEM_KERNEL + i / 2;
                const int tap = i % 2 * 4 + j / 2 * 2 + quarter / 2;
                const T *from = (const T *)o.weight + (row * DC_STEM_KERNEL + tap) * DC_STEM_PADDED;
                taps[i][j] = tap < DC_STEM_KERNEL ? ((const unsigned *)from)[quarter % 2] : 0;
            }
    }

    DC_INLINE void stage_image() const {
        const int x = 4 * left - 5 + threadIdx.x;
        const unsigned to = dc_shared_address(memory) + threadIdx.x * PIXEL_BYTES;
        __syncthreads();
#pragma unroll 13
        for (int row = 0; row < IMAGE_ROWS; row++) {
            const int y = 4 * top - 5 + row;
            const bool inside = y >= 0 && y < o.height && x >= 0 && x < o.width;
            const int pixel = inside ? (image * o.height + y) * o.width + x : 0;
            DC_PTX("cp.async.ca.shared.global [%0], [%1], 8, %2;", "r"(to + row * IMAGE_PITCH),
                   "l"((const T *)o.images + pixel * DC_STEM_PADDED),
                   "r"(inside ? PIXEL_BYTES : 0));
        }
        wait_for_copies();
        fence_shared_writes();
        __syncthreads();
    }

    /* Floats that are not negative have the order of their bits. */
    static DC_INLINE unsigned greater(unsigned a, unsigned b) {
        return __vmaxs2(a, b);
    }

    /* Pixels outside the convolution's result become 0, which after a ReLU never wins a maximum. */
    DC_INLINE void convolve(conv_row &pixels, int row) const {
        const uint64_t windows =
            windows_at(dc_shared_address(memory) + 2 * uniform(row) * IMAGE_PITCH);
        const int y = 2 * top - 1 + row;
        const bool inside = y >= 0 && 2 * y < o.height;
        float sums[CHUNK_SUMS];
        DC_UNROLLED (i, CHUNK_SUMS) sums[i] = i / 2 % 2 ? bias.y : bias.x;
        pin(sums);
        begin_products();
        DC_UNROLLED (i, PRODUCTS)
            multiply_held<T>(sums, taps[i], windows + (i / 2 * IMAGE_PITCH + i % 2 * 32) / 16,
                             true);
        commit_products();
        wait_for_products<0>();
        pin(sums);
        DC_UNROLLED (j, OWN_COLUMNS)
            DC_UNROLLED (i, 2)
                pixels[j][i] = inside ? pack<T>(sums[4 * j + i], sums[4 * j + 2 + i], true) : 0;
    }

    /* `most` has the greatest of three rows. A window's third pixel is the first of the next. */
    DC_INLINE void store(conv_row &most, int y) const {
        const unsigned conv_width = (o.width + 1) / 2;
        DC_UNROLLED (j, OWN_COLUMNS)
            DC_UNROLLED (i, 2)
                if ((unsigned)(2 * (left + 4 * j + quarter) - 1 + i) >= conv_width) most[j][i] = 0;
        unsigned greatest[OWN_COLUMNS];
        DC_UNROLLED (j, OWN_COLUMNS) {
            const unsigned offered = quarter ? most[j][0] : most[(j + 1) % OWN_COLUMNS][0];
            const unsigned third = __shfl_sync(DC_ALL_LANES, offered, quarter + 1, 4);
            greatest[j] = greater(greater(most[j][0], most[j][1]), third);
        }
        const int first = (image * o.pooled_height + y) * o.pooled_width + left + quarter;
        const int end = min(POOL_COLUMNS, o.pooled_width - left) - quarter;
        T *to = (T *)o.pooled + first * DC_STEM_OUT + filter;
        DC_UNROLLED (j, OWN_COLUMNS)
            if (4 * j < end) *(unsigned *)(to + 4 * j * DC_STEM_OUT) = greatest[j];
    }

    DC_INLINE void walk(int tile) {
        image = tile / o.across / o.down;
        top = tile / o.across % o.down * POOL_ROWS;
        left = tile % o.across * POOL_COLUMNS;
        stage_image();
        conv_row most = {}, pixels;
#pragma unroll 1
        for (int row = 0, last = uniform(2 * min(POOL_ROWS, o.pooled_height - top)); row <= last;
             row++) {
            convolve(pixels, row);
            DC_UNROLLED (i, 2 * OWN_COLUMNS)
                most[i / 2][i % 2] = greater(most[i / 2][i % 2], pixels[i / 2][i % 2]);
            if (row % 2 || !row) continue;
            store(most, top + row / 2 - 1);
            DC_UNROLLED (i, 2 * OWN_COLUMNS) most[i / 2][i % 2] = pixels[i / 2][i % 2];
        }
    }
};

template <typename T>
static __global__ void __launch_bounds__(GROUP, BLOCKS_PER_SM)
    stem(const __grid_constant__ operands o) {
    walker<T> w = {o};
    wait_for_earlier_kernels();
    w.load_filters();
    for (int tile = blockIdx.x; tile < o.tiles; tile += gridDim.x) w.walk(tile);
}

void dc_hopper_stem_cuda(const dc_launch *k) {
    const int *in = k->in_spec[0].dim, *out = k->out_spec[0].dim;
    const int down = DC_CEIL_DIV(out[1], POOL_ROWS), across = DC_CEIL_DIV(out[2], POOL_COLUMNS);
    const operands o = {k->in[0],
                        k->in[1],
                        k->in[2],
                        k->out[0],
                        in[1],
                        in[2],
                        out[1],
                        out[2],
                        down,
                        across,
                        in[0] * down * across};
    launch_early(k, k->out_spec[0].dtype == DC_F16 ? stem<__half> : stem<__nv_bfloat16>, o,
                 DC_MIN(o.tiles, BLOCKS_PER_SM * k->device->processors), 1, GROUP, IMAGE_BYTES);
}
