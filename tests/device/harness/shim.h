// Lets a host compiler take kernels/ unchanged. Every access to a contended word first gives the
// scheduler a chance to run another thread.
#pragma once

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)

struct Dim {
    unsigned x;
};
static Dim gridDim, blockDim;
static thread_local Dim blockIdx, threadIdx;

static void switch_point();
static void overwriting(const void* word, unsigned old);
static unsigned maybe_stale(const void* word, unsigned fresh);
static unsigned long long nanoseconds();

static unsigned long long minima;  // Calls of `atomicMin`, which queue up when they share a word.

// Relaxed, as on a device: ThreadSanitizer must not see an ordering that CUDA doesn't promise.
static unsigned load(const unsigned* word) {
    switch_point();
    return maybe_stale(word, __atomic_load_n(word, __ATOMIC_RELAXED));
}

static unsigned long long load(const unsigned long long* word) {
    switch_point();
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

template <class T> static void store(T* word, unsigned value) {
    switch_point();
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
}

static unsigned atomicCAS(unsigned* word, unsigned expected, unsigned value) {
    switch_point();
    if (__atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
        overwriting(word, expected);
    }
    return expected;
}

static unsigned atomicAdd(unsigned* word, unsigned value) {
    switch_point();
    return __atomic_fetch_add(word, value, __ATOMIC_RELAXED);
}

template <class T> static T atomicMin(T* word, T value) {
    switch_point();
    __atomic_fetch_add(&minima, 1, __ATOMIC_RELAXED);
    T old = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (value < old && !__atomic_compare_exchange_n(word, &old, value, false, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED)) {
    }
    if (value < old) overwriting(word, old);
    return old;
}
