// What the instruction-set files share with the rest.
//
// Plain data only: an inline function compiled with AVX here could be the copy that the linker
// keeps for everyone.
#pragma once

#include <cstddef>

namespace cbof {

constexpr size_t kPanel = 4;        // codewords multiplied at once
constexpr size_t kChunk = 64;       // channels multiplied at once: a tile of them stays in L1
constexpr size_t kTile = 64;        // positions
// Rows of 2^n floats would put a strip of the tile in only a few sets of the cache.
constexpr size_t kTileStride = kTile + 16;
constexpr size_t kWidestVector = 16;

struct RegionCodebook {
  size_t codewords, channels;
  bool fits_float32;      // no square or logit can overflow unnoticed
  const float* original;  // [K][D]
  const float* sigma;     // [K]
  const float* centre;    // [D], the codewords' mean; taken off both sides, it lessens cancellation
  const float* panels;    // [K / kPanel][D][kPanel] of -2 (v - centre)
  const float* norms;     // [K] of |v - centre|^2
  const float* scales;    // [K] of (log2(e) / sigma)^2
};

// Positions [first, first + count) of a region, counted in row order.
struct Span {
  const float* corner;  // the region's first position, in channel 0
  const float* end;     // of the whole tensor
  size_t plane, width, columns, first, count;
};

struct Path {
  const char* name;
  // Adds the span's votes to sums[K]. `scratch` is 64-byte aligned and holds
  // (K rounded up to kPanel) * (kTileStride + kWidestVector) floats.
  void (*add_votes)(const RegionCodebook&, const Span&, float* scratch, double* sums);
  // Does nothing but multiply-adds, to measure the core's peak, and says how many it did.
  double (*multiply_adds)(size_t rounds);
};

extern const Path kAvx512, kAvx2, kNeon, kPortable;

// One position's vote in float64. `rough` (stride apart) may hold float32 weights, the largest
// being 1, that are good enough to tell which codewords get no vote.
void add_exact_vote(const RegionCodebook&, const float* position, size_t plane, const float* rough,
                    size_t stride, double* sums);

}  // namespace cbof
