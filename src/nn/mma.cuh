/* The tensor cores' instructions, and copies to shared memory, for every card from sm_75.
 *
 * Each type's `multiply` adds a [16,K] b [K,8] to a warp's sums, where K values take 32 bytes. So
 * the operands of all types lie alike in the registers, and one kernel serves them all. */
#ifndef DC_NN_MMA_CUH
#define DC_NN_MMA_CUH

#include <type_traits>

#include "nn/vector.cuh"

/* Four warps, as two by two. */
enum { DC_MMA_THREADS = 4 * DC_WARP };

/* The blocks that share a multiprocessor's registers, if their tiles of sums are so wide. */
constexpr int dc_resident_blocks(int width) {
    return width <= 64 ? 4 : width <= 96 ? 3 : 2;
}

static DC_INLINE unsigned dc_shared_address(const void *pointer) {
    return (unsigned)__cvta_generic_to_shared(pointer);
}

/* Starts to copy 16 bytes, or to write zeros. Before sm_80 it is done at once. */
static DC_INLINE void dc_fetch(unsigned to, const uint4 *from, bool exists) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(exists ? 16 : 0)
                 : "memory");
#else
    *(uint4 *)__cvta_shared_to_generic(to) = exists ? __ldg(from) : uint4{};
#endif
}

static DC_INLINE void dc_fetch_word(int *to, const int *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(dc_shared_address(to)), "l"(from)
                 : "memory");
#else
    *to = __ldg(from);
#endif
}

static DC_INLINE void dc_end_fetches() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits for the whole block's groups of fetches, but for the latest PENDING. */
template <int PENDING> static DC_INLINE void dc_await_fetches() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
    __syncthreads();
}

/* The tiles that a block holds in shared memory: one in use, and the rest on their way. */
constexpr __host__ __device__ int dc_stages_on(int architecture) {
    return architecture >= 80 ? 3 : 2;
}
#ifdef __CUDA_ARCH__
enum { DC_STAGES = dc_stages_on(__CUDA_ARCH__ / 10) };
#else
enum { DC_STAGES = 2 };
#endif

/* Calls use(stage) for each step, after fetch(stage) has filled that stage. Fetches come in the
 * order of their steps. */
template <typename Fetch, typename Use>
static DC_INLINE void dc_pipeline(int steps, Fetch fetch, Use use) {
    int filling = 0, full = 1;
#pragma unroll 1
    for (int step = 1 - DC_STAGES; step < steps; step++) {
        if (step >= 0) dc_await_fetches<DC_STAGES - 2>();
        if (step + DC_STAGES - 1 < steps) fetch(filling);
        dc_end_fetches();
        if (step >= 0) use(full);
        filling = full;
        full = full == DC_STAGES - 1 ? 0 : full + 1;
    }
}

/* Four matrices of 8 rows of 16 bytes. Each lane gives the address of one row. */
static DC_INLINE void dc_load_matrices(unsigned *to, unsigned row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
}

static DC_INLINE void dc_load_transposed(unsigned (&to)[4], unsigned row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
}

#define DC_MMA(instruction, kind, c, a, b0, b1)                                                    \
    asm("mma.sync.aligned." instruction " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"   \
        : kind(c[0]), kind(c[1]), kind(c[2]), kind(c[3])                                           \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

struct dc_f16_mma {
    using value = __half;
    using sum = float;
    static DC_INLINE void multiply(float (&c)[4], const unsigned (&a)[4], unsigned b0,
                                   unsigned b1) {
#if __CUDA_ARCH__ >= 800
        DC_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", c, a, b0, b1);
#else
        DC_UNROLLED (k, 2)
            asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                "{%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                : "r"(a[2 * k]), "r"(a[2 * k + 1]), "r"(k ? b1 : b0));
#endif
    }
};

/* Before sm_80, the ops give the kernels fp32 in its place. */
struct dc_bf16_mma {
    using value = __nv_bfloat16;
    using sum = float;
    static DC_INLINE void multiply(float (&c)[4], const unsigned (&a)[4], unsigned b0,
                                   unsigned b1) {
#if __CUDA_ARCH__ >= 800
        DC_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f", c, a, b0, b1);
#else
        __trap();
#endif
    }
};

template <typename T>
using dc_half_mma = std::conditional_t<std::is_same_v<T, __half>, dc_f16_mma, dc_bf16_mma>;

/* Two floats, rounded to a 16-bit type. The first takes the lower bits. */
template <typename T> static DC_INLINE unsigned dc_pack(float low, float high) {
    if constexpr (std::is_same_v<T, __half>) {
        const __half2 pair = __floats2half2_rn(low, high);
        return *(const unsigned *)&pair;
    } else {
        const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
        return *(const unsigned *)&pair;
    }
}

/* The nearest tf32 to a float, since the tensor cores would cut off its low bits; and to the rest.
 */
static DC_INLINE unsigned dc_tf32_part(unsigned x) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(x) : "f"(__uint_as_float(x)));
#endif
    return x;
}

static DC_INLINE unsigned dc_tf32_rest(unsigned x) {
    return dc_tf32_part(__float_as_uint(__uint_as_float(x) - __uint_as_float(dc_tf32_part(x))));
}

/* For EXACT fp32, each operand is split into its tf32 part and the rest, and three of the four
 * products are kept. Before sm_80 the lanes exchange their operands, and multiply in fp32. */
template <bool EXACT> struct dc_f32_mma {
    using value = float;
    using sum = float;
#if __CUDA_ARCH__ >= 800
    static DC_INLINE void add(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
        DC_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f", c, a, b0, b1);
    }

    static DC_INLINE void multiply(float (&c)[4], const unsigned (&a)[4], unsigned b0,
                                   unsigned b1) {
        const unsigned high[] = {dc_tf32_part(a[0]), dc_tf32_part(a[1]), dc_tf32_part(a[2]),
                                 dc_tf32_part(a[3])};
        if constexpr (EXACT) {
            float product[4] = {}; /* apart, since the tensor cores round their sums towards 0 */
            add(product,
                {dc_tf32_rest(a[0]), dc_tf32_rest(a[1]), dc_tf32_rest(a[2]), dc_tf32_rest(a[3])},
                dc_tf32_part(b0), dc_tf32_part(b1));
            add(product, high, dc_tf32_rest(b0), dc_tf32_rest(b1));
            add(product, high, dc_tf32_part(b0), dc_tf32_part(b1));
            DC_UNROLLED (i, 4) c[i] += product[i];
        } else {
            add(c, high, dc_tf32_part(b0), dc_tf32_part(b1));
        }
    }
#else
    static DC_INLINE float of_lane(unsigned x, int lane) {
        return __uint_as_float(__shfl_sync(DC_ALL_LANES, x, lane));
    }

    static DC_INLINE void multiply(float (&c)[4], const unsigned (&a)[4], unsigned b0,
                                   unsigned b1) {
        const int lane = threadIdx.x % DC_WARP;
#pragma unroll 1
        for (int k = 0; k < 4; k++) {
            DC_UNROLLED (i, 4) {
                const int row = lane / 4 * 4 + k, column = (lane % 4 * 2 + i % 2) * 4 + k;
                c[i] = fmaf(of_lane(a[i / 2], row), of_lane(b0, column), c[i]);
                c[i] = fmaf(of_lane(a[2 + i / 2], row), of_lane(b1, column), c[i]);
            }
        }
    }
#endif
};

struct dc_int8_mma {
    using value = int8_t;
    using sum = int;
    static DC_INLINE void multiply(int (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
        DC_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", c, a, b0, b1);
#else
        DC_UNROLLED (i, 4)
            asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
                : "+r"(c[i % 2 * 2]), "+r"(c[i % 2 * 2 + 1])
                : "r"(a[i]), "r"(i / 2 ? b1 : b0));
#endif
    }
};

#define DC_HAS_FP8_MMA (CUDART_VERSION >= 12040)

/* dc_expect_byte_format keeps it from code that lacks the instruction. */
struct dc_fp8_mma {
    using sum = float;
    static DC_INLINE void multiply(float (&c)[4], const unsigned (&a)[4], unsigned b0,
                                   unsigned b1) {
#if DC_HAS_FP8_MMA && __CUDA_ARCH__ >= 890
        DC_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f", c, a, b0, b1);
#else
        __trap();
#endif
    }
};

/* Calls run(M{}) with the arithmetic for floats of this type. */
template <typename Run> static void dc_with_float_mma(const dc_launch *k, dc_dtype dtype, Run run) {
    if (dtype == DC_F16)
        run(dc_f16_mma{});
    else if (dtype == DC_BF16)
        run(dc_bf16_mma{});
    else if (k->device->options.precision == DC_PRECISION_TF32)
        run(dc_f32_mma<false>{});
    else
        run(dc_f32_mma<true>{});
}

template <typename Job>
static void dc_launch_tiles(const dc_launch *k, void (*kernel)(Job), unsigned blocks, int shared,
                            int most_shared, const Job &job) {
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_shared);
    kernel<<<blocks, DC_MMA_THREADS, shared, dc_stream(k)>>>(job);
}

#endif
