/* The PTX instructions of sm_90a that these kernels use. Shared memory has 32-bit addresses. */
#ifndef DC_NN_HOPPER_INSTRUCTIONS_CUH
#define DC_NN_HOPPER_INSTRUCTIONS_CUH

#include <cuda.h>

#include "nn/mma.cuh"
#include "nn/quantization.cuh"

#define DC_PTX(text, ...) asm volatile(text : : __VA_ARGS__ : "memory")

/* True in one lane of a whole warp, always the same. The compiler then knows that it runs alone. */
static DC_INLINE bool elected() {
    int chosen;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.b32 %0, 1, 0, p; }"
                 : "=r"(chosen));
    return chosen;
}

/* For a value that all of a warp's lanes have. The compiler then knows so. */
static DC_INLINE int uniform(int value) {
    return __shfl_sync(DC_ALL_LANES, value, 0);
}

/* It also lets the next kernel start early. */
static DC_INLINE void wait_for_earlier_kernels() {
    DC_PTX("griddepcontrol.wait; griddepcontrol.launch_dependents;");
}

/* Barriers in shared memory */

static DC_INLINE void barrier_init(unsigned barrier, int arrivals) {
    DC_PTX("mbarrier.init.shared::cta.b64 [%0], %1;", "r"(barrier), "r"(arrivals));
}

/* Arrives, and makes the phase wait for so many bytes of copies too. */
static DC_INLINE void barrier_expect(unsigned barrier, int bytes) {
    DC_PTX("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;", "r"(barrier), "r"(bytes));
}

/* Arrives at the barrier that has this address in the cluster's block `rank`. */
static DC_INLINE void barrier_arrive(unsigned barrier, int rank) {
    DC_PTX("{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
           "mbarrier.arrive.shared::cluster.b64 _, [there]; }",
           "r"(barrier), "r"(rank));
}

static DC_INLINE void barrier_wait(unsigned barrier, int parity) {
    DC_PTX("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
           "@!done bra again; }",
           "r"(barrier), "r"(parity));
}

/* For the cluster's threads that have not exited. */
static DC_INLINE void cluster_sync() {
    DC_PTX("barrier.cluster.arrive; barrier.cluster.wait;");
}

/* The tensor memory accelerator. Coordinates start with the innermost. */

#define TENSOR_LOAD(axes, mode)                                                                    \
    "cp.async.bulk.tensor." axes ".shared::cluster.global" mode ".mbarrier::complete_tx::bytes"

static DC_INLINE void prefetch_map(const CUtensorMap &map) {
    DC_PTX("prefetch.tensormap [%0];", "l"(&map));
}

/* Starts to bring this block's share of some memory into the L2 cache. */
static DC_INLINE void prefetch_share(const void *start, int bytes) {
    const int share = DC_ROUND_UP(bytes / (int)gridDim.x + 1, 128), first = blockIdx.x * share;
    if (first < bytes)
        DC_PTX("cp.async.bulk.prefetch.L2.global [%0], %1;", "l"((const char *)start + first),
               "r"(min(share, bytes - first)));
}

static DC_INLINE void load_box(unsigned to, const CUtensorMap &map, unsigned barrier, int x,
                               int y) {
    DC_PTX(TENSOR_LOAD("2d", "") " [%0], [%1, {%3, %4}], [%2];", "r"(to), "l"(&map), "r"(barrier),
           "r"(x), "r"(y));
}

/* The same, into both blocks of a cluster. */
static DC_INLINE void load_box_twice(unsigned to, const CUtensorMap &map, unsigned barrier, int x,
                                     int y) {
    DC_PTX(TENSOR_LOAD("2d", "") ".multicast::cluster [%0], [%1, {%3, %4}], [%2], %5;", "r"(to),
           "l"(&map), "r"(barrier), "r"(x), "r"(y), "h"((uint16_t)3));
}

/* The pixel at (right, down) in each of a run of windows, of which the first is at `corner`. */
static DC_INLINE void load_windows(unsigned to, const CUtensorMap &map, unsigned barrier,
                                   int channel, int3 corner, uint16_t right, uint16_t down) {
    DC_PTX(TENSOR_LOAD("4d", ".im2col") " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};", "r"(to),
           "l"(&map), "r"(barrier), "r"(channel), "r"(corner.x), "r"(corner.y), "r"(corner.z),
           "h"(right), "h"(down));
}

/* Each thread that wrote shared memory calls this, before a store or a product reads it. */
static DC_INLINE void fence_shared_writes() {
    DC_PTX("fence.proxy.async.shared::cta;");
}

static DC_INLINE void store_box(const CUtensorMap &map, unsigned from, int x, int y) {
    DC_PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1];"
           "cp.async.bulk.commit_group;",
           "l"(&map), "r"(from), "r"(x), "r"(y));
}

/* Until all but the last few of this thread's stores have read their boxes. */
template <int PENDING> static DC_INLINE void wait_for_stores() {
    DC_PTX("cp.async.bulk.wait_group.read %0;", "n"(PENDING));
}

/* Ordinary shared memory */

/* For this thread's calls of dc_fetch. */
static DC_INLINE void wait_for_copies() {
    DC_PTX("cp.async.wait_all;");
}

/* The reverse of dc_load_matrices. */
static DC_INLINE void store_matrices(unsigned row, const unsigned *pairs) {
    DC_PTX("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};", "r"(row),
           "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]));
}

/* A warpgroup's products */

/* Describes rows of 128 bytes with the 128-byte swizzle, in boxes of 64 rows. Adding n to it moves
 * its start by 16 n bytes. */
static DC_INLINE uint64_t matrix_at(unsigned address) {
    constexpr uint64_t swizzle = 1, eight_rows = 1024 / 16, box = 8192 / 16;
    return swizzle << 62 | eight_rows << 32 | box << 16 | (address & 0x3FFFF) >> 4;
}

/* The same for rows of 32 bytes with no swizzle, each of which starts 16 bytes after the last. */
static DC_INLINE uint64_t windows_at(unsigned address) {
    constexpr uint64_t eight_rows = 8, second_half = 1;
    return eight_rows << 32 | second_half << 16 | (address & 0x3FFFF) >> 4;
}

static DC_INLINE void begin_products() {
    DC_PTX("wgmma.fence.sync.aligned;");
}

static DC_INLINE void commit_products() {
    DC_PTX("wgmma.commit_group.sync.aligned;");
}

template <int PENDING> static DC_INLINE void wait_for_products() {
    DC_PTX("wgmma.wait_group.sync.aligned %0;", "n"(PENDING));
}

/* Keeps the compiler from moving the values' uses, or their making, across a wait. */
template <int COUNT> static DC_INLINE void pin(float (&sums)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) asm volatile("" : "+f"(sums[i]) : : "memory");
}

template <typename Word, int COUNT> static DC_INLINE void pin(Word (&sums)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) asm volatile("" : "+r"(sums[i]) : : "memory");
}

#define TEN(n)                                                                                     \
    "%" #n "0,%" #n "1,%" #n "2,%" #n "3,%" #n "4,%" #n "5,%" #n "6,%" #n "7,%" #n "8,%" #n "9,"
#define FIRST_30 "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9," TEN(1) TEN(2)
#define FIRST_60 FIRST_30 TEN(3) TEN(4) TEN(5)
#define FIRST_120 FIRST_60 TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) TEN(11)
#define SUMS_4(kind, i) kind(sums[i]), kind(sums[i + 1]), kind(sums[i + 2]), kind(sums[i + 3])
#define SUMS_16(kind, i)                                                                           \
    SUMS_4(kind, i), SUMS_4(kind, i + 4), SUMS_4(kind, i + 8), SUMS_4(kind, i + 12)
#define SUMS_32(kind) SUMS_16(kind, 0), SUMS_16(kind, 16)
#define SUMS_64(kind) SUMS_32(kind), SUMS_16(kind, 32), SUMS_16(kind, 48)
#define SUMS_128(kind)                                                                             \
    SUMS_64(kind), SUMS_16(kind, 64), SUMS_16(kind, 80), SUMS_16(kind, 96), SUMS_16(kind, 112)
#define WGMMA_OF(columns, types, adds, operands, ...)                                              \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, " adds ", 0;"                                     \
                 "wgmma.mma_async.sync.aligned.m64n" columns types " " operands "; }"              \
                 : __VA_ARGS__)
/* The strings that begin with % number the operands after the sums. */
#define WGMMA(columns, SUMS, first_operands, adds_at, transposed_at)                               \
    do {                                                                                           \
        if constexpr (FORMAT == DC_INT8)                                                           \
            WGMMA_OF(columns, "k32.s32.s8.s8", adds_at, first_operands ", p", SUMS("+r")           \
                     : SHARED_OPERANDS);                                                           \
        else if constexpr (FORMAT == DC_FP8)                                                       \
            WGMMA_OF(columns, "k32.f32.e4m3.e4m3", adds_at, first_operands ", p, 1, 1", SUMS("+f") \
                     : SHARED_OPERANDS);                                                           \
        else if constexpr (std::is_same_v<T, __half>)                                              \
            WGMMA_OF(columns, "k16.f32.f16.f16", adds_at,                                          \
                     first_operands ", p, 1, 1, 0, " transposed_at, SUMS("+f")                     \
                     : SHARED_OPERANDS);                                                           \
        else                                                                                       \
            WGMMA_OF(columns, "k16.f32.bf16.bf16", adds_at,                                        \
                     first_operands ", p, 1, 1, 0, " transposed_at, SUMS("+f")                     \
                     : SHARED_OPERANDS);                                                           \
    } while (0)
#define SHARED_OPERANDS "l"(a), "l"(b), "r"(adds), "n"((int)TRANSPOSED)

/* Queues sums = a b, or sums += a b, where a has 64 rows of 32 bytes: of the format, or else of T.
 * The rows of b in memory are the result's columns, unless it is transposed. */
template <typename T, dc_byte_format FORMAT, bool TRANSPOSED, typename Sum, int COUNT>
static DC_INLINE void multiply(Sum (&sums)[COUNT], uint64_t a, uint64_t b, int adds) {
    if constexpr (COUNT == 32)
        WGMMA("64", SUMS_32, FIRST_30 "%30,%31}, %32, %33", "%34", "%35");
    else if constexpr (COUNT == 64)
        WGMMA("128", SUMS_64, FIRST_60 "%60,%61,%62,%63}, %64, %65", "%66", "%67");
    else
        WGMMA("256", SUMS_128, FIRST_120 "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129",
              "%130", "%131");
}

#define WGMMA_COLUMNS(types)                                                                       \
    WGMMA_OF("128", types, "%66", FIRST_60 "%60,%61,%62,%63}, %64, %65, p, 1, 1, 1, 1",            \
             SUMS_64("+f")                                                                         \
             : "l"(a), "l"(b), "r"(adds))

/* The same in 16 bits, where both a and b lie transposed. */
template <typename T>
static DC_INLINE void multiply_columns(float (&sums)[64], uint64_t a, uint64_t b, int adds) {
    if constexpr (std::is_same_v<T, __half>)
        WGMMA_COLUMNS("k16.f32.f16.f16");
    else
        WGMMA_COLUMNS("k16.f32.bf16.bf16");
}

#define HELD_OPERANDS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(adds)
#define WGMMA_HELD(types, options)                                                                 \
    do {                                                                                           \
        if constexpr (COUNT == 32)                                                                 \
            WGMMA_OF("64", types, "%37", FIRST_30 "%30,%31}, {%32,%33,%34,%35}, %36, p, " options, \
                     SUMS_32("+f")                                                                 \
                     : HELD_OPERANDS);                                                             \
        else                                                                                       \
            WGMMA_OF("128", types, "%69",                                                          \
                     FIRST_60 "%60,%61,%62,%63}, {%64,%65,%66,%67}, %68, p, " options,             \
                     SUMS_64("+f")                                                                 \
                     : HELD_OPERANDS);                                                             \
    } while (0)

/* With a in four registers that lie as store_matrices takes them. Floats are read as tf32. */
template <typename T, int COUNT>
static DC_INLINE void multiply_held(float (&sums)[COUNT], const unsigned *a, uint64_t b, int adds) {
    if constexpr (std::is_same_v<T, float>)
        WGMMA_HELD("k8.f32.tf32.tf32", "1, 1");
    else if constexpr (std::is_same_v<T, __half>)
        WGMMA_HELD("k16.f32.f16.f16", "1, 1, 0");
    else
        WGMMA_HELD("k16.f32.bf16.bf16", "1, 1, 0");
}

#endif
