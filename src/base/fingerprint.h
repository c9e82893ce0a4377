/* FNV-1a, to tell whether two things are the same. It is no defence against a chosen collision. */
#ifndef RETRYD_BASE_FINGERPRINT_H
#define RETRYD_BASE_FINGERPRINT_H

#include <stddef.h>
#include <stdint.h>

constexpr uint64_t FINGERPRINT_EMPTY = 0xcbf29ce484222325;

static inline uint64_t fingerprint_add(uint64_t fingerprint, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        fingerprint = (fingerprint ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return fingerprint;
}

#endif
