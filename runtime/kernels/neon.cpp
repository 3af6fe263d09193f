#include <arm_neon.h>

#include "tile.h"

namespace cbof {
namespace {

struct Neon {
  using Vector = float32x4_t;
  using Mask = uint32x4_t;
  static constexpr size_t kLanes = 4;
  static constexpr size_t kStripVectors = 4;

  static Vector splat(float x) { return vdupq_n_f32(x); }
  static Vector load(const float* from) { return vld1q_f32(from); }
  static void store(float* to, Vector x) { vst1q_f32(to, x); }
  static Vector add(Vector a, Vector b) { return vaddq_f32(a, b); }
  static Vector sub(Vector a, Vector b) { return vsubq_f32(a, b); }
  static Vector mul(Vector a, Vector b) { return vmulq_f32(a, b); }
  static Vector div(Vector a, Vector b) { return vdivq_f32(a, b); }
  static Vector fma(Vector a, Vector b, Vector c) { return vfmaq_f32(c, a, b); }
  static Vector min(Vector a, Vector b) { return vminq_f32(a, b); }
  static Vector max(Vector a, Vector b) { return vmaxq_f32(a, b); }
  static Vector sqrt(Vector x) { return vsqrtq_f32(x); }
  static Vector select(Mask mask, Vector yes, Vector no) { return vbslq_f32(mask, yes, no); }
  static Vector low_bits_as_exponent(Vector x) {
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(x), 23));
  }
  static Mask lanes_between(size_t first, size_t end) {
    const Mask lanes = {0, 1, 2, 3};
    return vandq_u32(vcgeq_u32(lanes, vdupq_n_u32(first)), vcltq_u32(lanes, vdupq_n_u32(end)));
  }
  static bool all_below(Vector a, Vector b) { return vminvq_u32(vcltq_f32(a, b)) != 0; }
  static float sum(Vector x) { return vaddvq_f32(x); }
};

}  // namespace

const Path kNeon{"neon", add_votes<Neon>, multiply_adds<Neon>};

}  // namespace cbof
