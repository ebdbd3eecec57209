/* FlashAttention (Dao et al., 2022). Going forward, a block owns some queries and walks along the
 * keys, rescaling its sums whenever it meets a greater score. Going back, some blocks do the same
 * for dq, while others own keys and walk along the queries for dk and dv. That finds the weights
 * twice, but every value has one writer, so there are no atomics. */
#include "nn/attention/attention_kernels.h"
#include "nn/attention/tiles.cuh"

constexpr float LOG2_E = 1.4426950409f;

struct arguments {
    dc_attention_problem p;
    dc_dtype dtype;
    bool tf32;
    const void *q, *k, *v, *dy;
    const uint32_t *mask;
    dc_softmax_row *rows;
    const float *means; /* of the weights' gradients, under the weights: dy . y for each query */
    void *y, *dq, *dk, *dv;
    float *dscores;           /* or NULL */
    int packed, packed_grads; /* the tensors that lie side by side with q, or with dq: 1 or 3 */
    int key_run;              /* the keys that a block of the forward pass visits */
};

static __host__ __device__ int blocks_for(int rows) {
    return (rows - 1) / DC_OWN_ROWS + 1;
}

static DC_INLINE float exp2_fast(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/* A block's share of the work. With OWNS_KEYS, the rows of its fragments are keys. */
template <typename Tiles, bool OWNS_KEYS> struct block {
    static constexpr int N = Tiles::N, COLUMNS = N / 4;
    static constexpr int KEY_LOADS = OWNS_KEYS ? 2 : DC_CEIL_DIV(N, DC_WARP);
    using pairs = dc_fragment<N>;
    using sums = dc_fragment<Tiles::W>;

    const arguments &a;
    dc_walk walk;
    int batch, head;
    int first_query; /* its head's, in [B,heads,Q] */
    int mask_start;

    DC_INLINE block(const arguments &a, int index) : a(a) {
        const dc_attention_problem &p = a.p;
        const int blocks = blocks_for(OWNS_KEYS ? p.keys : p.queries);
        const int first_own = index % blocks * DC_OWN_ROWS;
        batch = index / blocks / p.heads;
        head = index / blocks % p.heads;
        const dc_head of_keys = head_in(p.keys, a.packed);
        dc_head_rows queries = {
            {a.q, a.dy}, {head_in(p.queries, a.packed), head_in(p.queries, 1)}, p.queries};
        dc_head_rows keys = {{a.k, a.v}, {of_keys, of_keys}, p.keys};
        int first = OWNS_KEYS && p.causal ? first_own : 0, end = OWNS_KEYS ? p.queries : p.keys;
        if (!OWNS_KEYS && p.causal && !a.dscores) end = min(end, first_own + DC_OWN_ROWS);
        walk = {OWNS_KEYS ? keys : queries,
                OWNS_KEYS ? queries : keys,
                first_own,
                first,
                end,
                p.size,
                a.dtype,
                a.tf32};
        first_query = index / blocks * p.queries;
        mask_start = batch * p.mask_stride.batch + head * p.mask_stride.head;
    }

    DC_INLINE dc_head head_in(int rows, int packed) const {
        const int stride = packed * a.p.heads * a.p.size;
        return {batch * rows * stride + head * a.p.size, stride};
    }

    DC_INLINE int own_row(int r) const {
        return walk.first_own + dc_fragment_row(r);
    }

    /* Past the end, both repeat the last. */
    DC_INLINE int own_inside(int r) const {
        return min(own_row(r), walk.own.count - 1);
    }

    DC_INLINE int other_inside(int first, int c) const {
        return min(first + dc_fragment_column(c), walk.other.count - 1);
    }

    /* Without a mask the scale waits, to be part of the exponential's one multiplication. */
    DC_INLINE float pending_scale() const {
        return a.mask ? 1 : a.p.scale;
    }

    /* The scores against the tile from `first` on, but for the pending scale. */
    DC_INLINE void find_scores(pairs &s, const Tiles &tiles, int first) const {
        uint32_t key_mask[KEY_LOADS] = {};
        const bool same_for_all_queries = a.mask && !a.p.mask_stride.query;
        if (same_for_all_queries) fetch_key_mask(key_mask, first);
        tiles.dot(s, 0);
        if (same_for_all_queries)
            add_key_mask(s, key_mask);
        else if (a.mask)
            add_mask(s, first);
        bool meets_diagonal = a.p.causal && (OWNS_KEYS ? first < walk.first_own + DC_OWN_ROWS
                                                       : first + N > walk.first_own);
        if (!meets_diagonal && (OWNS_KEYS || first + N <= a.p.keys)) return;
        DC_UNROLLED (r, 2) {
            int last_key = a.p.causal ? min(own_row(r), a.p.keys - 1) : a.p.keys - 1;
            DC_UNROLLED (c, COLUMNS) {
                int other = first + dc_fragment_column(c);
                if (OWNS_KEYS ? other < own_row(r) : other > last_key) s.v[r][c] = -INFINITY;
            }
        }
    }

    /* For a mask such as one that hides padding. A warp fetches each key's value once, before the
     * product, which hides the wait. */
    DC_INLINE void fetch_key_mask(uint32_t (&bits)[KEY_LOADS], int first) const {
        DC_UNROLLED (i, KEY_LOADS) {
            int key = OWNS_KEYS ? own_row(i) : first + i * DC_WARP + (int)threadIdx.x % DC_WARP;
            bits[i] = __ldg(a.mask + (mask_start + min(key, a.p.keys - 1) * a.p.mask_stride.key));
        }
    }

    DC_INLINE void add_key_mask(pairs &s, const uint32_t (&bits)[KEY_LOADS]) const {
        float addend[KEY_LOADS];
        DC_UNROLLED (i, KEY_LOADS) addend[i] = dc_mask_addend(bits[i], a.p.mask_is_int);
        DC_UNROLLED (c, COLUMNS) {
            float of_column = 0;
            if constexpr (!OWNS_KEYS)
                of_column = __shfl_sync(DC_ALL_LANES, addend[c / 8], dc_fragment_column(c % 8));
            DC_UNROLLED (r, 2)
                s.v[r][c] =
                    fmaf(s.v[r][c], a.p.scale, OWNS_KEYS ? addend[r % KEY_LOADS] : of_column);
        }
    }

    DC_INLINE void add_mask(pairs &s, int first) const {
        const int by_query = a.p.mask_stride.query, by_key = a.p.mask_stride.key;
        DC_UNROLLED (r, 2) {
            int start = mask_start + own_inside(r) * (OWNS_KEYS ? by_key : by_query);
            DC_UNROLLED (c, COLUMNS) {
                int at = start + other_inside(first, c) * (OWNS_KEYS ? by_query : by_key);
                s.v[r][c] =
                    fmaf(s.v[r][c], a.p.scale, dc_mask_addend(__ldg(a.mask + at), a.p.mask_is_int));
            }
        }
    }

    /* A score's weight takes two steps. With a mask, the shift is first subtracted from it. Then
     * `weight` adds `bias`, which holds the shift if there is no mask. */
    DC_INLINE float bias(dc_softmax_row row) const {
        return -LOG2_E * (a.mask ? row.log_sum : row.shift + row.log_sum);
    }

    DC_INLINE float weight(float score, float bias) const {
        return exp2_fast(fmaf(score, pending_scale() * LOG2_E, bias));
    }

    DC_INLINE void store(void *out, int packed, const Tiles &tiles, const sums &x, int r,
                         float factor) const {
        if (own_row(r) >= walk.own.count) return;
        DC_UNROLLED (j, Tiles::W / 8)
            tiles.store(out, head_in(walk.own.count, packed).at(own_row(r)),
                        tiles.first_column() + dc_fragment_column(2 * j), factor * x.v[r][2 * j],
                        factor * x.v[r][2 * j + 1]);
    }
};

/* With several runs of keys, each has an f32 y and rows of its own, one after the other. */
template <typename Tiles, int BLOCKS_PER_SM>
static __global__ void __launch_bounds__(DC_TILE_THREADS, BLOCKS_PER_SM)
    attend(const __grid_constant__ arguments a) {
    using work = block<Tiles, false>;
    constexpr int COLUMNS = work::COLUMNS;
    __shared__ typename Tiles::shared_memory shared;
    work b(a, blockIdx.x);
    b.walk.first = blockIdx.z * a.key_run;
    b.walk.end = min(b.walk.end, b.walk.first + a.key_run);
    const int earlier_rows = blockIdx.z * a.p.batches * a.p.heads * a.p.queries;
    Tiles tiles(b.walk, shared);
    typename work::sums y = {};
    float greatest[2], sum[2] = {}; /* each thread sums its own columns */
    DC_UNROLLED (r, 2) greatest[r] = -INFINITY;
    for (int first = b.walk.first; first < b.walk.end; first += Tiles::N) {
        typename work::pairs s;
        float shift[2];
        tiles.move_to(first);
        b.find_scores(s, tiles, first);
        DC_UNROLLED (r, 2) {
            float most = s.v[r][0];
            DC_UNROLLED (c, COLUMNS) most = fmaxf(most, s.v[r][c]);
            DC_UNROLLED (i, 2) most = fmaxf(most, __shfl_xor_sync(DC_ALL_LANES, most, 1 << i));
            most = fmaxf(most * b.pending_scale(), greatest[r]);
            shift[r] = most == -INFINITY ? 0 : most;
            float rescale = exp2_fast((greatest[r] - shift[r]) * LOG2_E);
            greatest[r] = most;
            sum[r] *= rescale;
            DC_UNROLLED (c, Tiles::W / 4) y.v[r][c] *= rescale;
        }
        if (a.mask)
            DC_UNROLLED (r, 2)
                DC_UNROLLED (c, COLUMNS) s.v[r][c] -= shift[r];
        DC_UNROLLED (r, 2) {
            float bias = a.mask ? 0 : -LOG2_E * shift[r];
            DC_UNROLLED (c, COLUMNS) sum[r] += s.v[r][c] = b.weight(s.v[r][c], bias);
        }
        tiles.add(y, s, 1);
    }
    DC_UNROLLED (r, 2) {
        DC_UNROLLED (i, 2) sum[r] += __shfl_xor_sync(DC_ALL_LANES, sum[r], 1 << i);
        bool sees_none = sum[r] == 0;
        b.store((float *)a.y + earlier_rows * a.p.size, 1, tiles, y, r, sees_none ? 0 : 1 / sum[r]);
        if (b.own_row(r) < a.p.queries && dc_quad_lane() == 0 && blockIdx.y == 0)
            a.rows[earlier_rows + b.first_query + b.own_row(r)] =
                sees_none ? dc_softmax_row{0, INFINITY} : dc_softmax_row{greatest[r], logf(sum[r])};
    }
}

/* A thread for each value of y. */
static __global__ void join_runs(float *y, dc_softmax_row *rows,
                                 const __grid_constant__ arguments of_runs, int runs) {
    const dc_attention_problem &p = of_runs.p;
    const int all_rows = p.batches * p.heads * p.queries, count = all_rows * p.size;
    DC_GRID_FOR (i, count) {
        const int token = i / p.size / p.heads, head = i / p.size % p.heads;
        const int row = (token / p.queries * p.heads + head) * p.queries + token % p.queries;
        float greatest = -INFINITY, sum = 0, value = 0;
#pragma unroll 4
        for (int run = 0; run < runs; run++) {
            const dc_softmax_row part = of_runs.rows[run * all_rows + row];
            if (part.log_sum != INFINITY) greatest = fmaxf(greatest, part.shift);
        }
#pragma unroll 4
        for (int run = 0; run < runs; run++) {
            const dc_softmax_row part = of_runs.rows[run * all_rows + row];
            const float weight =
                part.log_sum == INFINITY ? 0 : expf(part.shift - greatest + part.log_sum);
            sum += weight;
            value = fmaf(weight, ((const float *)of_runs.y)[run * count + i], value);
        }
        y[i] = sum == 0 ? 0 : value / sum;
        if (i % p.size == 0)
            rows[row] =
                sum == 0 ? dc_softmax_row{0, INFINITY} : dc_softmax_row{greatest, logf(sum)};
    }
}

template <typename Tiles>
static DC_INLINE void query_grad(const arguments &a, int index,
                                 typename Tiles::shared_memory &shared) {
    using work = block<Tiles, false>;
    constexpr int COLUMNS = work::COLUMNS;
    const work b(a, index);
    Tiles tiles(b.walk, shared);
    typename work::sums dq = {};
    float shift[2], bias[2], mean[2];
    DC_UNROLLED (r, 2) {
        const dc_softmax_row row = a.rows[b.first_query + b.own_inside(r)];
        shift[r] = row.shift;
        bias[r] = b.bias(row);
        mean[r] = a.means[b.first_query + b.own_inside(r)];
    }
    for (int first = 0; first < b.walk.end; first += Tiles::N) {
        typename work::pairs s, ds;
        tiles.move_to(first);
        b.find_scores(s, tiles, first);
        if (a.mask)
            DC_UNROLLED (r, 2)
                DC_UNROLLED (c, COLUMNS) s.v[r][c] -= shift[r];
        tiles.dot(ds, 1);
        DC_UNROLLED (r, 2)
            DC_UNROLLED (c, COLUMNS)
                ds.v[r][c] = b.weight(s.v[r][c], bias[r]) * (ds.v[r][c] - mean[r]);
        tiles.add(dq, ds, 0);
        if (!a.dscores || blockIdx.y) continue;
        DC_UNROLLED (r, 2)
            DC_UNROLLED (c, COLUMNS) {
                int query = b.own_row(r), key = first + dc_fragment_column(c);
                if (query < a.p.queries && key < a.p.keys)
                    a.dscores[(b.first_query + query) * a.p.keys + key] = ds.v[r][c];
            }
    }
    DC_UNROLLED (r, 2) b.store(a.dq, a.packed_grads, tiles, dq, r, a.p.scale);
}

template <typename Tiles>
static DC_INLINE void key_grads(const arguments &a, int index,
                                typename Tiles::shared_memory &shared) {
    using work = block<Tiles, true>;
    constexpr int COLUMNS = work::COLUMNS, N = Tiles::N;
    /* Of a tile's queries, in two stages. Each of N threads fetches one query's, a tile ahead. */
    __shared__ __align__(8) float shift[2][N], bias[2][N], mean[2][N];
    const work b(a, index);
    Tiles tiles(b.walk, shared);
    typename work::sums dk = {}, dv = {};
    dc_softmax_row next_row;
    float next_mean;
    auto fetch = [&](int first) {
        int query = first + threadIdx.x;
        bool inside = threadIdx.x < N && query < a.p.queries;
        next_row = inside ? a.rows[b.first_query + query] : dc_softmax_row{0, INFINITY};
        next_mean = inside ? a.means[b.first_query + query] : 0;
    };
    fetch(b.walk.first);
    for (int first = b.walk.first, stage = 0; first < b.walk.end; first += N, stage ^= 1) {
        typename work::pairs s, ds;
        if (threadIdx.x < N) {
            shift[stage][threadIdx.x] = next_row.shift;
            bias[stage][threadIdx.x] = b.bias(next_row);
            mean[stage][threadIdx.x] = next_mean;
        }
        tiles.move_to(first);
        fetch(first + N);
        b.find_scores(s, tiles, first);
        if (a.mask)
            DC_UNROLLED (c, COLUMNS)
                DC_UNROLLED (r, 2) s.v[r][c] -= shift[stage][dc_fragment_column(c)];
        tiles.dot(ds, 1);
        DC_UNROLLED (c, COLUMNS)
            DC_UNROLLED (r, 2) {
                s.v[r][c] = b.weight(s.v[r][c], bias[stage][dc_fragment_column(c)]);
                ds.v[r][c] = s.v[r][c] * (ds.v[r][c] - mean[stage][dc_fragment_column(c)]);
            }
        tiles.add(dv, s, 1);
        tiles.add(dk, ds, 0);
    }
    DC_UNROLLED (r, 2) {
        b.store(a.dk, a.packed_grads, tiles, dk, r, a.p.scale);
        b.store(a.dv, a.packed_grads, tiles, dv, r, 1);
    }
}

/* One launch, so that the two kinds of block share the GPU. Those with the longer walk go first. */
template <typename QueryTiles, typename KeyTiles, int BLOCKS_PER_SM>
static __global__ void __launch_bounds__(DC_TILE_THREADS, BLOCKS_PER_SM)
    attention_grad(const __grid_constant__ arguments a) {
    __shared__ union {
        typename QueryTiles::shared_memory for_queries;
        typename KeyTiles::shared_memory for_keys;
    } shared;
    const int query_blocks = a.p.batches * a.p.heads * blocks_for(a.p.queries);
    const int index = a.p.keys > a.p.queries ? blockIdx.x : gridDim.x - 1 - blockIdx.x;
    if (index < query_blocks)
        query_grad<QueryTiles>(a, index, shared.for_queries);
    else
        key_grads<KeyTiles>(a, index - query_blocks, shared.for_keys);
}

/* The blockDim.x threads of one head of one query lie in a warp. */
template <typename T, int V>
static __global__ void find_means(float *means, const T *y, const T *dy,
                                  const dc_attention_problem p) {
    const unsigned row = blockIdx.x * blockDim.y + threadIdx.y;
    const bool inside = row < p.batches * p.queries * p.heads;
    float sum = 0;
    for (int c = V * threadIdx.x; inside && c < p.size; c += V * blockDim.x) {
        dc_vec8 value = dc_load_vector<V>(y + row * p.size + c);
        dc_vec8 grad = dc_load_vector<V>(dy + row * p.size + c);
        DC_UNROLLED (j, V) sum = fmaf(value.v[j], grad.v[j], sum);
    }
    for (int step = blockDim.x / 2; step; step /= 2)
        sum += __shfl_xor_sync(DC_ALL_LANES, sum, step);
    const int batch = row / p.heads / p.queries, query = row / p.heads % p.queries;
    if (inside && threadIdx.x == 0)
        means[(batch * p.heads + row % p.heads) * p.queries + query] = sum;
}

template <typename T, int V> static void launch_means(const dc_launch *k) {
    const dc_attention_problem &p = DC_ATTRS_AS(dc_attention_problem, k);
    const int across = dc_threads_across(p.size / V), down = DC_BLOCK / across;
    find_means<T, V><<<DC_CEIL_DIV(p.batches * p.queries * p.heads, down), dim3(across, down), 0,
                       dc_stream(k)>>>((float *)k->scratch, (const T *)k->in[DC_ATTENTION_Y],
                                       (const T *)k->in[DC_ATTENTION_DY], p);
}

/* Launchers */

template <typename Tiles, int BLOCKS_PER_SM>
static void launch_forward(const arguments &a, cudaStream_t stream) {
    dim3 grid(a.p.batches * a.p.heads * blocks_for(a.p.queries), DC_CEIL_DIV(a.p.size, Tiles::W),
              DC_CEIL_DIV(a.p.keys, a.key_run));
    attend<Tiles, BLOCKS_PER_SM><<<grid, DC_TILE_THREADS, 0, stream>>>(a);
}

template <typename QueryTiles, typename KeyTiles, int BLOCKS_PER_SM>
static void launch_backward(const arguments &a, cudaStream_t stream) {
    int blocks = blocks_for(a.p.queries) + blocks_for(a.p.keys);
    dim3 grid(a.p.batches * a.p.heads * blocks, DC_CEIL_DIV(a.p.size, KeyTiles::W));
    attention_grad<QueryTiles, KeyTiles, BLOCKS_PER_SM><<<grid, DC_TILE_THREADS, 0, stream>>>(a);
}

struct passes {
    void (*forward)(const arguments &a, cudaStream_t stream);
    void (*backward)(const arguments &a, cudaStream_t stream);
};

/* The tiles' lengths, and the blocks that share a multiprocessor, did best on an H100 for heads of
 * 32 and 64. For the others they are what fits in the registers. */
template <typename T> static passes half_passes(int size) {
    if (size <= 32)
        return {launch_forward<dc_half_tiles<T, 32, 64>, 4>,
                launch_backward<dc_half_tiles<T, 32, 64>, dc_half_tiles<T, 32, 32>, 4>};
    if (size <= 64)
        return {launch_forward<dc_half_tiles<T, 64, 64>, 4>,
                launch_backward<dc_half_tiles<T, 64, 64>, dc_half_tiles<T, 64, 32>, 3>};
    return {launch_forward<dc_half_tiles<T, 128, 32>, 3>,
            launch_backward<dc_half_tiles<T, 128, 32>, dc_half_tiles<T, 128, 16>, 2>};
}

template <int W> static passes float_passes() {
    using tiles = dc_float_tiles<W>;
    return {launch_forward<tiles, 4>, launch_backward<tiles, tiles, 3>};
}

/* Whether the code that this GPU runs was compiled for bf16's tensor cores. */
static bool has_bf16() {
    cudaFuncAttributes compiled;
    return cudaFuncGetAttributes(&compiled, find_means<float, 1>) == cudaSuccess &&
           compiled.ptxVersion >= 80;
}

static passes passes_for(const arguments &a) {
    const int size = a.p.size;
    if (size % 8 == 0 && size <= 128) {
        if (a.dtype == DC_F16) return half_passes<__half>(size);
        if (a.dtype == DC_BF16 && has_bf16()) return half_passes<__nv_bfloat16>(size);
    }
    return size <= 32 ? float_passes<32>() : float_passes<64>();
}

/* In f32 a block takes long, so a few of them share out the keys too. The shape alone decides, so
 * the order of the sums is the same on every card. */
static int key_run_of(const dc_launch *k) {
    enum { FEW_BLOCKS = 128, WANTED_BLOCKS = 512, TILE = dc_float_tiles<64>::N };
    const dc_attention_problem &p = DC_ATTRS_AS(dc_attention_problem, k);
    const int blocks = p.batches * p.heads * blocks_for(p.queries);
    if (k->out_spec[0].dtype != DC_F32 || p.causal || blocks > FEW_BLOCKS) return p.keys;
    return DC_ROUND_UP(DC_CEIL_DIV(p.keys, WANTED_BLOCKS / blocks), TILE);
}

/* The backward pass needs a float for each query. */
size_t dc_attention_prepare_cuda(dc_launch *k) {
    const dc_spec dy = k->in_spec[DC_ATTENTION_DY];
    if (dy.rank) return sizeof(float) * dc_spec_rows(dy);
    const int runs = DC_CEIL_DIV(DC_ATTRS_AS(dc_attention_problem, k).keys, key_run_of(k));
    return runs == 1 ? 0 : runs * (dc_spec_size(k->out_spec[0]) + dc_spec_size(k->out_spec[1]));
}

/* Finds tensor i of q, k and v, or of their gradients. */
template <typename Void> static Void *part_of(const arguments &a, Void *const *tensors, int i) {
    const size_t token_bytes = a.p.heads * a.p.size * (a.dtype == DC_F32 ? 4 : 2);
    return tensors[i] ? tensors[i] : (char *)tensors[DC_ATTENTION_Q] + i * token_bytes;
}

static arguments inputs_of(const dc_launch *k) {
    arguments a = {};
    a.p = DC_ATTRS_AS(dc_attention_problem, k);
    a.dtype = k->out_spec[0].dtype;
    a.tf32 = a.dtype != DC_F32 || k->device->options.precision == DC_PRECISION_TF32;
    a.packed = k->in[DC_ATTENTION_K] ? 1 : 3;
    a.q = k->in[DC_ATTENTION_Q];
    a.k = part_of(a, k->in, DC_ATTENTION_K);
    a.v = part_of(a, k->in, DC_ATTENTION_V);
    a.mask = (const uint32_t *)k->in[DC_ATTENTION_MASK];
    return a;
}

void dc_attention_cuda(const dc_launch *k) {
    arguments a = inputs_of(k);
    a.dy = a.q; /* for the tiles' second own matrix, which this pass does not use */
    a.key_run = key_run_of(k);
    const int runs = DC_CEIL_DIV(a.p.keys, a.key_run);
    a.rows = (dc_softmax_row *)(runs == 1 ? k->out[1] : k->scratch);
    a.y = runs == 1 ? k->out[0] : a.rows + runs * dc_spec_rows(k->out_spec[1]);
    passes_for(a).forward(a, dc_stream(k));
    if (runs > 1)
        join_runs<<<dc_grid(k->count), DC_BLOCK, 0, dc_stream(k)>>>(
            (float *)k->out[0], (dc_softmax_row *)k->out[1], a, runs);
}

void dc_attention_grad_cuda(const dc_launch *k) {
    arguments a = inputs_of(k);
    a.dy = k->in[DC_ATTENTION_DY];
    a.rows = (dc_softmax_row *)k->in[DC_ATTENTION_ROWS];
    a.means = (const float *)k->scratch;
    a.packed_grads = k->out[DC_ATTENTION_K] ? 1 : 3;
    a.dq = k->out[DC_ATTENTION_Q];
    a.dk = part_of(a, k->out, DC_ATTENTION_K);
    a.dv = part_of(a, k->out, DC_ATTENTION_V);
    a.dscores = (float *)k->out[DC_ATTENTION_MASK];
    DC_WITH_VECTORS(a.dtype, a.p.size, T, V, launch_means<T, V>(k));
    passes_for(a).backward(a, dc_stream(k));
}
