// What every kernel shares. The files of this folder are compiled as one source, this one first.
//
// Kernel boundaries are the only barriers: no kernel uses shared memory or warp intrinsics, and no
// thread waits for another. A word that one thread may write while another reads it is touched
// only by `load`, `store` and atomics. Class ids are the image's dense ids until the compaction.

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

// The bound keeps registers few enough for the largest block that the settings allow.
#define KERNEL extern "C" __global__ void __launch_bounds__(1024)
#define HELPER static __device__ __forceinline__

// A host compiler gets these three from the harness that schedules its threads.
#ifdef __CUDACC__
template <class Word> HELPER Word load(const Word* word) { return *(const volatile Word*)word; }

HELPER void store(u8* flag, u8 value) { *(volatile u8*)flag = value; }

HELPER u64 nanoseconds() {
    u64 time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}
#endif

// In 32 bits, nanoseconds would wrap around within a round of five seconds.
HELPER u32 microseconds() { return (u32)(nanoseconds() / 1000); }

constexpr u32 NONE = 0xFFFFFFFFu;
constexpr u32 MAX_BATCH = 32;
// A commutative row up to this long is sorted by one thread, and a longer one by many.
constexpr u32 NARROW = 32;

struct Round {
    u32 pairs;
    u32 merges;
    u32 rows_examined;
    u32 microseconds;
};

// The counts and state that differ between runs. A captured graph holds only pointers, so
// it reads every count from here. cuda/_layout.py mirrors the fields.
struct Control {
    // Set by the host when it loads an image.
    u32 num_rows;
    u32 num_slots;
    u32 num_classes;
    u32 num_roots;
    u32 num_wide_rows;
    u32 table_mask;
    u32 sparse;
    u32 salt;
    u32 start_merges;

    // The state between rounds.
    u32 converged;
    u32 rounds_left;
    u32 rounds_logged;
    u32 live_rows;
    u32 live_slots;
    u32 total_merges;
    u32 table_used;
    u32 rebuild_table;
    u32 clock;

    // The round under way.
    Round round;
    u32 changed_rows;

    Round log[MAX_BATCH];
};

// The indices below `count` that fall to this thread: `for (u32 index : Share(count))`.
struct Share {
    struct Cursor {
        u64 index;
        __device__ u32 operator*() const { return (u32)index; }
        __device__ void operator++() { index += gridDim.x * blockDim.x; }
        __device__ bool operator!=(Cursor end) const { return index < end.index; }
    };

    u32 count;
    __device__ explicit Share(u32 count) : count(count) {}
    __device__ Cursor begin() const { return {blockIdx.x * blockDim.x + threadIdx.x}; }
    __device__ Cursor end() const { return {count}; }
};

HELPER bool first_thread() { return blockIdx.x == 0 && threadIdx.x == 0; }

// A captured batch has a fixed number of rounds. Those that are not needed return at once.
HELPER bool idle(const Control* control) { return control->rounds_left == 0; }

HELPER void tally(u32* total, u32 amount) {
    if (amount != 0) atomicAdd(total, amount);
}

// How many of `count` ascending values are below `key`.
HELPER u32 count_below(const u32* values, u32 count, u64 key) {
    u32 low = 0;
    while (low < count) {
        u32 middle = low + (count - low) / 2;
        if (values[middle] < key) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

// The list that `position` lies in, given the ascending starts of `count` lists.
HELPER u32 list_holding(const u32* starts, u32 count, u32 position) {
    return count_below(starts, count, (u64)position + 1) - 1;
}

// The root of `node` in a forest, halving the path on the way. The CAS keeps a slow thread from
// undoing a faster one's shortcut.
HELPER u32 find_root(u32* parents, u32 node) {
    for (;;) {
        u32 parent = load(&parents[node]);
        if (parent == node) return node;
        u32 grandparent = load(&parents[parent]);
        if (grandparent == parent) return parent;
        atomicCAS(&parents[node], parent, grandparent);
        node = grandparent;
    }
}

// Lowers `*word` to `value`, and returns the larger of the two. Among any number of racing calls
// with distinct values, every value but the least is returned exactly once.
HELPER u32 keep_least(u32* word, u32 value) {
    // Under heavy contention most threads return here, and skip the atomic.
    if (load(word) < value) return value;
    u32 old = atomicMin(word, value);
    return old < value ? value : old;
}
