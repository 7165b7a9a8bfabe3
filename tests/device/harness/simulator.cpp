// A simulated device: a process that owns memory and runs the kernels, driven over a pipe.
//
// It is a process so that the sanitizers need no special Python, and so that the driver can't reach
// its memory but by a copy. The file that includes this one defines `KERNELS`.

#include <pthread.h>
#include <sys/time.h>
#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

enum Command : u64 { ALLOCATE, FREE, WRITE, READ, LAUNCH, SEED, STEPS, MINIMA };

constexpr int POISON = 0xA5;
constexpr long LAUNCH_SECONDS = 20;

static void (*kernel)(const u64*);
static u64 arguments[32];
static u32 num_threads;

static u64 nanoseconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static void become(u32 thread) {
    blockIdx.x = thread / blockDim.x;
    threadIdx.x = thread % blockDim.x;
}

static u64 random_state;
static u64 steps;  // Accesses to contended words: a measure of work that is free of noise.

static u32 random_below(u32 bound) {
    random_state = random_state * 6364136223846793005ull + 1442695040888963407ull;
    return (random_state >> 32) * bound >> 32;
}

#ifdef USE_OS_THREADS

// For the sanitizers. Neighbouring device threads go to different OS threads, which nothing orders
// until the kernel ends.
constexpr u32 WORKERS = 3;

static void switch_point() {}
static void overwriting(const void*, u32) {}
static u32 maybe_stale(const void*, u32 fresh) { return fresh; }

static void* work(void* worker) {
    for (u32 thread = (size_t)worker; thread < num_threads; thread += WORKERS) {
        become(thread);
        kernel(arguments);
    }
    return nullptr;
}

static void run_grid() {
    pthread_t workers[WORKERS];
    for (size_t i = 0; i < WORKERS; ++i) pthread_create(&workers[i], nullptr, work, (void*)i);
    for (pthread_t worker : workers) pthread_join(worker, nullptr);
}

#else

// Fibers take device threads in a seeded order, and one is drawn anew at every switch point.
// `_longjmp` does the switching because `swapcontext` makes a system call each time.
constexpr u32 FIBERS = 32;
constexpr size_t STACK_BYTES = 1 << 16;

static jmp_buf scheduler, fibers[FIBERS];
static u32 current, busy[FIBERS], num_busy;
static u32 *waiting, num_waiting;

static void leave_fiber() {
    if (!_setjmp(fibers[busy[current]])) _longjmp(scheduler, 1);
}

static void switch_point() {
    ++steps;
    Dim block = blockIdx, thread = threadIdx;
    leave_fiber();
    blockIdx = block;
    threadIdx = thread;
}

// Within one launch, a load may still see the value that an atomic has replaced.
struct Past {
    const void* word;
    u32 value;
};
static Past pasts[1024];

static Past& past_of(const void* word) { return pasts[(size_t)word / 4 % 1024]; }

static void overwriting(const void* word, u32 old) { past_of(word) = {word, old}; }

static u32 maybe_stale(const void* word, u32 fresh) {
    Past past = past_of(word);
    return past.word == word && random_below(4) == 0 ? past.value : fresh;
}

static bool finished;

static void fiber_main() {
    for (;;) {
        finished = true;
        leave_fiber();
        while (num_waiting > 0) {
            become(waiting[--num_waiting]);
            kernel(arguments);
        }
    }
}

static void start_fibers() {
    static ucontext_t context;
    for (current = 0; current < FIBERS; ++current) {
        busy[current] = current;
        getcontext(&context);
        context.uc_stack.ss_sp = malloc(STACK_BYTES);
        context.uc_stack.ss_size = STACK_BYTES;
        makecontext(&context, fiber_main, 0);
        if (!_setjmp(scheduler)) setcontext(&context);
    }
}

static void run_grid() {
    if (waiting == nullptr) start_fibers();
    waiting = (u32*)realloc(waiting, num_threads * sizeof(u32));
    // Ascending and descending orders make the long paths that a shuffle would not.
    u32 order = random_below(4);
    for (u32 i = 0; i < num_threads; ++i) {
        waiting[i] = order == 0 ? num_threads - 1 - i : i;
        if (order > 1) std::swap(waiting[i], waiting[random_below(i + 1)]);
    }
    num_waiting = num_threads;
    memset(pasts, 0, sizeof pasts);
    for (u32 i = 0; i < FIBERS; ++i) busy[i] = i;
    for (num_busy = FIBERS; num_busy > 0;) {
        current = random_below(num_busy);
        finished = false;
        if (!_setjmp(scheduler)) _longjmp(fibers[busy[current]], 1);
        if (finished) busy[current] = busy[--num_busy];
    }
}

#endif

static void receive(void* data, size_t bytes) {
    if (fread(data, 1, bytes, stdin) != bytes) _Exit(0);
}

static u64 word() {
    u64 value;
    receive(&value, sizeof value);
    return value;
}

static void reply(const void* data, size_t bytes) {
    fwrite(data, 1, bytes, stdout);
    fflush(stdout);
}

static void launch() {
    kernel = KERNELS[word()];
    gridDim.x = word();
    blockDim.x = word();
    num_threads = gridDim.x * blockDim.x;
    receive(arguments, word() * sizeof(u64));
    // A kernel that never ends kills the process, as a watchdog would.
    itimerval watchdog = {{0, 0}, {LAUNCH_SECONDS, 0}};
    setitimer(ITIMER_VIRTUAL, &watchdog, nullptr);
    run_grid();
}

static void transfer(u64 command) {
    void* address = (void*)word();
    u64 bytes = word();
    if (command == WRITE) receive(address, bytes);
    if (command == READ) reply(address, bytes);
    if (command == FREE) {
        memset(address, POISON, bytes);
        asm volatile("" : : "r"(address) : "memory");  // Or the poison is optimized away.
        free(address);
    }
}

int main() {
    for (;;) {
        u64 command = word();
        if (command == ALLOCATE) {
            u64 bytes = word();
            void* address = memset(malloc(bytes), POISON, bytes);
            reply(&address, sizeof address);
        } else if (command == LAUNCH) {
            launch();
        } else if (command == SEED) {
            random_state = word();
        } else if (command == STEPS) {
            reply(&steps, sizeof steps);
        } else if (command == MINIMA) {
            reply(&minima, sizeof minima);
        } else {
            transfer(command);
        }
    }
}
