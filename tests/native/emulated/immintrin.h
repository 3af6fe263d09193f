// Stands in for the compiler's header, so that the AVX-512 source runs on any CPU.
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// SIMDe 0.7 lacks these two. The estimate is given the instruction's worst error.
#undef _mm512_shuffle_f32x4
#define _mm512_shuffle_f32x4(a, b, order) \
  _mm512_castsi512_ps(_mm512_shuffle_i32x4(_mm512_castps_si512(a), _mm512_castps_si512(b), order))
#undef _mm512_rsqrt14_ps
#define _mm512_rsqrt14_ps(x) _mm512_div_ps(_mm512_set1_ps(1 + 0x1p-14f), _mm512_sqrt_ps(x))
