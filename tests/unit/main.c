#include <stdlib.h>

#include "suites.h"

static constexpr int TIMEOUT_SECONDS = 120;

static SRunner *runner;

void suites_add(const char *name, const TTest *const *tests, size_t count)
{
    TCase *group = tcase_create(name);
    tcase_set_timeout(group, TIMEOUT_SECONDS);
    for (size_t i = 0; i < count; i++)
        tcase_add_test(group, tests[i]);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, group);
    if (runner == nullptr)
        runner = srunner_create(nullptr);
    srunner_add_suite(runner, suite);
}

int main()
{
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
