#include <immintrin.h>

#include "tile.h"

namespace cbof {
namespace {

struct Avx512 {
  using Vector = __m512;
  using Mask = unsigned short;
  static constexpr size_t kLanes = 16;
  static constexpr size_t kStripVectors = 4;

  static Vector splat(float x) { return _mm512_set1_ps(x); }
  static Vector load(const float* from) { return _mm512_loadu_ps(from); }
  static void store(float* to, Vector x) { _mm512_storeu_ps(to, x); }
  static Vector add(Vector a, Vector b) { return _mm512_add_ps(a, b); }
  static Vector sub(Vector a, Vector b) { return _mm512_sub_ps(a, b); }
  static Vector mul(Vector a, Vector b) { return _mm512_mul_ps(a, b); }
  static Vector div(Vector a, Vector b) { return _mm512_div_ps(a, b); }
  static Vector fma(Vector a, Vector b, Vector c) { return _mm512_fmadd_ps(a, b, c); }
  static Vector min(Vector a, Vector b) { return _mm512_min_ps(a, b); }
  static Vector max(Vector a, Vector b) { return _mm512_max_ps(a, b); }
  // Intel's 512-bit root takes about 19 cycles. One Newton step from 14 bits is as exact.
  // It gives NaN for 0, whose position is redone in float64, and for infinity, which has no vote.
  static Vector sqrt(Vector x) {
    const Vector inverse = _mm512_rsqrt14_ps(x), root = mul(x, inverse);
    return fma(_mm512_fnmadd_ps(root, root, x), mul(inverse, splat(0.5f)), root);
  }
  static Vector select(Mask mask, Vector yes, Vector no) {
    return _mm512_mask_blend_ps(mask, no, yes);
  }
  static Vector low_bits_as_exponent(Vector x) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(x), 23));
  }
  static Mask lanes_between(size_t first, size_t end) {
    return static_cast<Mask>((1u << end) - (1u << first));
  }
  static bool all_below(Vector a, Vector b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ) == 0xffff;
  }
  static float sum(Vector x) {
    x = add(x, _mm512_shuffle_f32x4(x, x, 0x4e));
    __m128 quarter = _mm512_castps512_ps128(add(x, _mm512_shuffle_f32x4(x, x, 0xb1)));
    quarter = _mm_add_ps(quarter, _mm_movehl_ps(quarter, quarter));
    return _mm_cvtss_f32(_mm_add_ss(quarter, _mm_movehdup_ps(quarter)));
  }
};

}  // namespace

const Path kAvx512{"avx512", add_votes<Avx512>, multiply_adds<Avx512>};

}  // namespace cbof
