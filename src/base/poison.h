/* Memory that lies spare is as good as freed, and AddressSanitizer should say so. */
#ifndef RETRYD_BASE_POISON_H
#define RETRYD_BASE_POISON_H

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size)
#endif

#endif
