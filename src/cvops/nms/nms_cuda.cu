/* A group's boxes are taken a word at a time: 32 of them, one for each lane of a warp and each bit
 * of a mask. A box's rivals are the better boxes that remove it if they survive themselves.
 *
 * One block sweeps a group. Where many boxes survive, it would be slow to test them all alone, so
 * the whole GPU first fills a table of everyone's rivals: [N,G,words,M] masks. */
#include "cvops/boxes/rank.cuh"
#include "cvops/nms/nms_kernels.h"

static __device__ uint32_t *table_row(const dc_nms_job &job, int group, int word) {
    int words = DC_CEIL_DIV(job.group_capacity, DC_WARP);
    return job.table + (group * words + word) * job.group_capacity;
}

/* Leaves out the words that come after a box's own. */
static __global__ void fill_table(const dc_nms_job job) {
    __shared__ dc_box others[DC_WARP];
    int group = blockIdx.x, word = blockIdx.y, first = word * DC_WARP + blockIdx.z * DC_BLOCK;
    if (first >= job.group_capacity) return;
    const dc_ranked_box *ranked = job.ranked + group * job.group_capacity;
    int count = job.ranked_count[group], i = first + threadIdx.x;
    if (first >= count) return;
    dc_box box = ranked[DC_MIN(i, count - 1)].box;
    if (threadIdx.x < DC_WARP)
        others[threadIdx.x] = ranked[DC_MIN(word * DC_WARP + (int)threadIdx.x, count - 1)].box;
    __syncthreads();
    uint32_t rivals = 0;
#pragma unroll
    for (int bit = 0; bit < DC_WARP; bit++)
        if (dc_box_iou_exceeds(others[bit], box, job.rule.threshold)) rivals |= 1U << bit;
    if (i < count) table_row(job, group, word)[i] = rivals;
}

/* Two ways to find one box's rivals among some boxes of a word. `near` is for the words of the
 * stretch that is being swept, counted from its first. */
struct rivals_by_test {
    static constexpr int UNROLL = 1;
    const dc_ranked_box *ranked;
    dc_box box;
    float threshold;
    int first_word;

    __device__ rivals_by_test(const dc_nms_job &job, int group, int i)
        : ranked(job.ranked + group * job.group_capacity), box(ranked[i].box),
          threshold(job.rule.threshold), first_word(i / DC_WIDE_BLOCK * DC_WARP) {}

    __device__ uint32_t among(int word, uint32_t boxes) const {
        uint32_t rivals = 0;
        for (; boxes; boxes &= boxes - 1) {
            int bit = __ffs(boxes) - 1;
            if (dc_box_iou_exceeds(ranked[word * DC_WARP + bit].box, box, threshold))
                rivals |= 1U << bit;
        }
        return rivals;
    }
    __device__ uint32_t among_near(int step, uint32_t boxes) const {
        return among(first_word + step, boxes);
    }
};

/* The near words are loaded ahead, and stay in registers if the sweep is unrolled. */
struct rivals_by_table {
    static constexpr int UNROLL = DC_WARP;
    const uint32_t *column;
    int pitch;
    uint32_t near[DC_WARP];

    __device__ rivals_by_table(const dc_nms_job &job, int group, int i)
        : column(table_row(job, group, 0) + i), pitch(job.group_capacity) {
#pragma unroll
        for (int step = 0; step < DC_WARP; step++) {
            int word = i / DC_WIDE_BLOCK * DC_WARP + step;
            near[step] = word < i / DC_WARP ? column[word * pitch] : 0;
        }
    }

    __device__ uint32_t among(int word, uint32_t boxes) const {
        return column[word * pitch] & boxes;
    }
    __device__ uint32_t among_near(int step, uint32_t boxes) const {
        return near[step] & boxes;
    }
};

/* The lanes that survive one another. Each round settles at least one more, and mostly all. */
static __device__ __forceinline__ uint32_t settle_word(bool alive, uint32_t rival_lanes) {
    uint32_t lanes = __ballot_sync(DC_ALL_LANES, alive), before;
    do {
        before = lanes;
        lanes = __ballot_sync(DC_ALL_LANES, alive && !(rival_lanes & before));
    } while (lanes != before);
    return lanes;
}

/* Each thread has one box of a stretch. The warps settle their words in turn, and after each turn
 * the later ones strike out their boxes that have a surviving rival in it. */
template <typename Rivals>
static __global__ void __launch_bounds__(DC_WIDE_BLOCK) sweep(const dc_nms_job job) {
    __shared__ uint32_t survived[DC_NMS_MAX_GROUP / DC_WARP];
    int group = blockIdx.x, warp = threadIdx.x / DC_WARP, count = job.ranked_count[group], kept = 0;
    for (int first = 0; first < count && kept < job.most; first += DC_WIDE_BLOCK) {
        int own = first + threadIdx.x, i = DC_MIN(own, count - 1), first_word = first / DC_WARP;
        dc_key key = own < count ? job.ranked[group * job.group_capacity + i].key : DC_NO_KEY;
        const Rivals rivals(job, group, i);
        uint32_t beaten = 0, rival_lanes = 0;
        if (own < count) {
            rival_lanes = rivals.among(own / DC_WARP, dc_lower_lanes());
#pragma unroll 8
            for (int word = 0; word < first_word; word++)
                beaten |= rivals.among(word, survived[word]);
        }
        bool alive = key != DC_NO_KEY && !beaten;
        int slot = job.most;
#pragma unroll Rivals::UNROLL
        for (int step = 0; step < DC_WARP; step++) {
            if (first + step * DC_WARP >= count || kept >= job.most) break;
            if (warp == step) {
                uint32_t lanes = settle_word(alive, rival_lanes);
                if (threadIdx.x % DC_WARP == 0) survived[first_word + step] = lanes;
                if (alive && !(rival_lanes & lanes)) slot = kept + __popc(lanes & dc_lower_lanes());
            }
            __syncthreads();
            uint32_t lanes = survived[first_word + step];
            kept += __popc(lanes);
            if (warp > step && alive) alive = !rivals.among_near(step, lanes);
        }
        if (slot < job.most) job.survivors[group * job.most + slot] = {key, group % job.groups, i};
    }
    if (threadIdx.x == 0) job.survivor_count[group] = DC_MIN(kept, job.most);
}

static __device__ int count_better(const dc_survivor *survivors, int count, dc_key key) {
    int low = 0;
    for (int high = count; low < high;) {
        int middle = (low + high) / 2;
        if (survivors[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Lanes that share out the groups in which to look for one survivor's betters. */
enum { TEAM = 8 };

static __device__ __forceinline__ int team_sum(int value) {
#pragma unroll
    for (int step = TEAM / 2; step; step /= 2) value += __shfl_xor_sync(DC_ALL_LANES, value, step);
    return value;
}

/* A survivor's slot in the result is the number of its betters in all of the image's groups. Team
 * i places the i-th entry of job.survivors, and clears slot i if no survivor will reach it. */
static __global__ void merge(const dc_nms_job job) {
    int image = blockIdx.y, member = threadIdx.x % TEAM, capacity = job.rule.capacity;
    int i = blockIdx.x * (DC_BLOCK / TEAM) + threadIdx.x / TEAM;
    const dc_survivor *survivors = job.survivors + image * job.groups * job.most;
    const int *counts = job.survivor_count + image * job.groups;
    bool exists = i < job.groups * job.most && i % job.most < counts[i / job.most];

    int total = 0, slot = 0;
    if (i < capacity)
        for (int group = member; group < job.groups; group += TEAM) total += counts[group];
    if (exists)
        for (int group = member; group < job.groups && slot < capacity; group += TEAM)
            slot += count_better(survivors + group * job.most, counts[group], survivors[i].key);
    total = team_sum(total);
    slot = team_sum(slot);

    if (member > 0) return;
    if (exists && slot < capacity) dc_nms_write(&job, image, slot, &survivors[i]);
    if (i >= total && i < capacity) dc_nms_write(&job, image, i, nullptr);
    if (i == 0) job.count[image] = DC_MIN(total, capacity);
}

void dc_nms_cuda(const dc_launch *k) {
    dc_nms_job job = dc_nms_job_of(k);
    int groups = job.images * job.groups, boxes = job.group_capacity;
    if (job.table) {
        dim3 blocks(groups, DC_CEIL_DIV(boxes, DC_WARP), DC_CEIL_DIV(boxes, DC_BLOCK));
        fill_table<<<blocks, DC_BLOCK, 0, dc_stream(k)>>>(job);
        sweep<rivals_by_table><<<groups, DC_WIDE_BLOCK, 0, dc_stream(k)>>>(job);
    } else {
        sweep<rivals_by_test><<<groups, DC_WIDE_BLOCK, 0, dc_stream(k)>>>(job);
    }
    dim3 teams(DC_CEIL_DIV(job.groups * job.most, DC_BLOCK / TEAM), job.images);
    merge<<<teams, DC_BLOCK, 0, dc_stream(k)>>>(job);
}
