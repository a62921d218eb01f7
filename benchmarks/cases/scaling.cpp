// Preloaded into Python, it counts the calls into libc that would hold many threads up.
#include <dlfcn.h>

#include <cstdint>

// libc's own headers are left out, so each function is declared by the registers that it takes.
using Word = intptr_t;

extern "C" {

uint64_t counted_locks;
uint64_t counted_stats;
uint64_t counted_others;

#define COUNT(counter, name)                                              \
  Word name(Word a, Word b, Word c, Word d, Word e, Word f) {             \
    static decltype(&name) next = nullptr;                                \
    if (next == nullptr) next = (decltype(&name))dlsym(RTLD_NEXT, #name); \
    __atomic_add_fetch(&(counter), 1, __ATOMIC_RELAXED);                  \
    return next(a, b, c, d, e, f);                                        \
  }

COUNT(counted_locks, pthread_mutex_lock)
COUNT(counted_stats, stat)
// The other system calls that the core makes, apart from putting threads to sleep and waking them.
COUNT(counted_others, sigaction)
COUNT(counted_others, getrusage)
COUNT(counted_others, open)
COUNT(counted_others, fstat)
COUNT(counted_others, pread)
COUNT(counted_others, readlink)
COUNT(counted_others, mmap)
COUNT(counted_others, munmap)
COUNT(counted_others, madvise)
}
