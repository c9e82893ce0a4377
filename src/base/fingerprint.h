/* FNV-1a, to tell whether two things are the same. It is no defence against a chosen collision. */
#ifndef RETRYD_BASE_FINGERPRINT_H
#define RETRYD_BASE_FINGERPRINT_H

#include <stdint.h>

constexpr uint64_t FINGERPRINT_EMPTY = 0xcbf29ce484222325;

static inline uint64_t fingerprint_add(uint64_t fingerprint, uint64_t number)
{
    for (int shift = 0; shift < 64; shift += 8)
        fingerprint = (fingerprint ^ (uint8_t)(number >> shift)) * 0x100000001b3;
    return fingerprint;
}

#endif
