/* What code does for the sake of other threads. Ranks take turns, so atomic variables are plain ones. */
#include "recorder.h"

#define UPDATE(bits, name, result) \
    EXPORT uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t *at, uint##bits##_t given) \
    { \
        const uint##bits##_t old = __tsan_atomic##bits##_load(at); \
        SET(at, result); \
        return old; \
    }

#define SWAP(bits, name) \
    EXPORT int __tsan_atomic##bits##_compare_exchange_##name(uint##bits##_t *at, uint##bits##_t *expected, \
                                                             uint##bits##_t given) \
    { \
        const uint##bits##_t wanted = *expected; \
        SET(expected, __tsan_atomic##bits##_compare_exchange_val(at, wanted, given)); \
        return *expected == wanted; \
    }

#define ATOMICS(bits) \
    EXPORT uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t *at) \
    { \
        if (me && has_data(locate(at, sizeof *at, READ))) \
            stop(REFUSED, "loads data atomically: use memcpy"); \
        return *at; \
    } \
    EXPORT uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(uint##bits##_t *at, uint##bits##_t expected, \
                                                                     uint##bits##_t given) \
    { \
        const uint##bits##_t old = __tsan_atomic##bits##_load(at); \
        if (old == expected) \
            SET(at, given); \
        return old; \
    } \
    SWAP(bits, strong) SWAP(bits, weak) UPDATE(bits, store, given) UPDATE(bits, exchange, given) \
    UPDATE(bits, fetch_add, old + given) UPDATE(bits, fetch_sub, old - given) \
    UPDATE(bits, fetch_and, old & given) UPDATE(bits, fetch_or, old | given) UPDATE(bits, fetch_xor, old ^ given)

ATOMICS(8)
ATOMICS(32)
ATOMICS(64)

EXPORT void __tsan_atomic_thread_fence(void) {}
EXPORT void __tsan_atomic_signal_fence(void) {}

/* A pause, such as one between two polls, takes no time. */
EXPORT int __wrap_sleep(void) { return 0; }
EXPORT int __wrap_usleep(void) { return 0; }
EXPORT int __wrap_nanosleep(void) { return 0; }
