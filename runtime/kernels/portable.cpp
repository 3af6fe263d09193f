// GCC's and Clang's generic vectors, which they lower to whatever the CPU has.
#include <cstdint>

#include "tile.h"

namespace cbof {
namespace {

struct Portable {
  typedef float Vector __attribute__((vector_size(16)));
  typedef int32_t Mask __attribute__((vector_size(16)));
  typedef uint32_t Bits __attribute__((vector_size(16)));
  static constexpr size_t kLanes = 4;
  static constexpr size_t kStripVectors = 2;

  static Vector splat(float x) { return Vector{x, x, x, x}; }
  static Vector load(const float* from) {
    Vector x;
    __builtin_memcpy(&x, from, sizeof x);
    return x;
  }
  static void store(float* to, Vector x) { __builtin_memcpy(to, &x, sizeof x); }
  static Vector add(Vector a, Vector b) { return a + b; }
  static Vector sub(Vector a, Vector b) { return a - b; }
  static Vector mul(Vector a, Vector b) { return a * b; }
  static Vector div(Vector a, Vector b) { return a / b; }
  static Vector fma(Vector a, Vector b, Vector c) { return a * b + c; }
  static Vector min(Vector a, Vector b) { return a < b ? a : b; }
  static Vector max(Vector a, Vector b) { return a > b ? a : b; }
  static Vector sqrt(Vector x) {
    for (size_t lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
    return x;
  }
  static Vector select(Mask mask, Vector yes, Vector no) { return mask ? yes : no; }
  static Vector low_bits_as_exponent(Vector x) { return (Vector)((Bits)x << 23); }
  static Mask lanes_between(size_t first, size_t end) {
    const Mask lanes = {0, 1, 2, 3};
    return (lanes >= static_cast<int32_t>(first)) & (lanes < static_cast<int32_t>(end));
  }
  static bool all_below(Vector a, Vector b) {
    const Mask below = a < b;
    return below[0] & below[1] & below[2] & below[3];
  }
  static float sum(Vector x) { return (x[0] + x[2]) + (x[1] + x[3]); }
};

}  // namespace

const Path kPortable{"portable", add_votes<Portable>, multiply_adds<Portable>};

}  // namespace cbof
