/* What every fuzz target shares. */
#ifndef RETRYD_FUZZ_TARGET_H
#define RETRYD_FUZZ_TARGET_H

#include "base/buffer.h"

/* Each target defines this. */
void fuzz(struct text input);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

[[noreturn]] void fuzz_fail(const char *condition, const char *file, int line);

/* 0 if the input has run out. */
unsigned take_byte(struct text *rest);

/* Takes what stands before the first `mark` off `rest`; all of it if there is none. */
struct text take_until(struct text *rest, struct text mark);

/* The parts of an input are divided by a line of "====". */
struct text take_part(struct text *rest);

bool contains(struct text text, struct text sought);

/* What libFuzzer calls. */
int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const char *data, size_t size);

#endif
