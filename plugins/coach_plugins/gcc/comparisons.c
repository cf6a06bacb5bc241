/* What -fsanitize-coverage=trace-cmp calls. These do nothing, and live in a shared library so that
 * a preloaded one can take their place. */
#include <stdint.h>

#define IGNORE(name, type) \
    void __sanitizer_cov_trace_##name(type left, type right) { (void)left, (void)right; }

IGNORE(cmp1, uint8_t)
IGNORE(cmp2, uint16_t)
IGNORE(cmp4, uint32_t)
IGNORE(cmp8, uint64_t)
IGNORE(const_cmp1, uint8_t)
IGNORE(const_cmp2, uint16_t)
IGNORE(const_cmp4, uint32_t)
IGNORE(const_cmp8, uint64_t)
IGNORE(cmpf, float)
IGNORE(cmpd, double)

void __sanitizer_cov_trace_switch(uint64_t value, void *cases) { (void)value, (void)cases; }
