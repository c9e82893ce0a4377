#include "sim/engine/built_in.h"

#include <string.h>

#include "base/memory.h"

static const struct {
    const char *name;
    const unsigned char *text;
} SCENARIOS[] = {
    /* clang-format off */
    {"flaky", (const unsigned char[]){
#embed <flaky.ini> suffix(, 0)
    }},
    {"outage", (const unsigned char[]){
#embed <outage.ini> suffix(, 0)
    }},
    {"blip", (const unsigned char[]){
#embed <blip.ini> suffix(, 0)
    }},
    {"restart", (const unsigned char[]){
#embed <restart.ini> suffix(, 0)
    }},
    {"overload", (const unsigned char[]){
#embed <overload.ini> suffix(, 0)
    }},
    {"tail", (const unsigned char[]){
#embed <tail.ini> suffix(, 0)
    }},
    {"herd", (const unsigned char[]){
#embed <herd.ini> suffix(, 0)
    }},
    {"contention", (const unsigned char[]){
#embed <contention.ini> suffix(, 0)
    }},
    /* clang-format on */
};

const char *built_in_scenario(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(SCENARIOS); i++)
        if (strcmp(SCENARIOS[i].name, name) == 0)
            return (const char *)SCENARIOS[i].text;
    return nullptr;
}
