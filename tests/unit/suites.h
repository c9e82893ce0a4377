#ifndef RETRYD_TESTS_SUITES_H
#define RETRYD_TESTS_SUITES_H

#include <check.h>

void suites_add(const char *name, const TTest *const *tests, size_t count);

/* Ends a file of tests: SUITE("name", first_test, second_test, ...) */
#define SUITE(name, ...)                                         \
    [[gnu::constructor]] static void add_suite(void)             \
    {                                                            \
        const TTest *tests[] = {__VA_ARGS__};                    \
        suites_add(name, tests, sizeof tests / sizeof(TTest *)); \
    }

#endif
