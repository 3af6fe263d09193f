#include <immintrin.h>

#include "tile.h"

namespace cbof {
namespace {

struct Avx2 {
  using Vector = __m256;
  using Mask = __m256;
  static constexpr size_t kLanes = 8;
  static constexpr size_t kStripVectors = 3;  // 12 sums, 3 inputs and a weight fill the registers

  static Vector splat(float x) { return _mm256_set1_ps(x); }
  static Vector load(const float* from) { return _mm256_loadu_ps(from); }
  static void store(float* to, Vector x) { _mm256_storeu_ps(to, x); }
  static Vector add(Vector a, Vector b) { return _mm256_add_ps(a, b); }
  static Vector sub(Vector a, Vector b) { return _mm256_sub_ps(a, b); }
  static Vector mul(Vector a, Vector b) { return _mm256_mul_ps(a, b); }
  static Vector div(Vector a, Vector b) { return _mm256_div_ps(a, b); }
  static Vector fma(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
  static Vector min(Vector a, Vector b) { return _mm256_min_ps(a, b); }
  static Vector max(Vector a, Vector b) { return _mm256_max_ps(a, b); }
  static Vector sqrt(Vector x) { return _mm256_sqrt_ps(x); }
  static Vector select(Mask mask, Vector yes, Vector no) { return _mm256_blendv_ps(no, yes, mask); }
  static Vector low_bits_as_exponent(Vector x) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x), 23));
  }
  static Mask lanes_between(size_t first, size_t end) {
    const Vector lanes = _mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_and_ps(_mm256_cmp_ps(lanes, splat(static_cast<int>(first)), _CMP_GE_OQ),
                         _mm256_cmp_ps(lanes, splat(static_cast<int>(end)), _CMP_LT_OQ));
  }
  static bool all_below(Vector a, Vector b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ)) == 0xff;
  }
  static float sum(Vector x) {
    __m128 half = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    half = _mm_add_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_add_ss(half, _mm_movehdup_ps(half)));
  }
};

}  // namespace

const Path kAvx2{"avx2", add_votes<Avx2>, multiply_adds<Avx2>};

}  // namespace cbof
