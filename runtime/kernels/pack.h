// Gathering a region's positions into a dense tile, over a set of vector operations `S`.
#pragma once

#include "path.h"

#define CBOF_UNROLL _Pragma("GCC unroll 16")

namespace cbof {
namespace {

// Rows of a region are not adjacent in memory, so a vector of positions is made of runs.
template <class S>
struct Runs {
  using Vector = typename S::Vector;

  size_t count, lanes;
  size_t offset[S::kLanes];  // from the corner: where lane 0 would be if the run began there
  size_t first_lane[S::kLanes + 1];
  typename S::Mask masks[S::kLanes];

  // Takes the next positions from (row, column), and moves those on.
  void locate(const Span& span, size_t positions, size_t& row, size_t& column) {
    count = 0, lanes = positions < S::kLanes ? positions : S::kLanes;
    for (size_t lane = 0; lane < lanes;) {
      const size_t start = row * span.width + column - lane;
      if (count == 0 || start != offset[count - 1])  // rows that do touch make one run
        offset[count] = start, first_lane[count++] = lane;
      const size_t in_row = span.columns - column, length = in_row < lanes - lane ? in_row : lanes - lane;
      lane += length, column += length;
      if (column == span.columns) column = 0, ++row;
    }
    first_lane[count] = lanes;
    for (size_t run = 0; !whole() && run < count; ++run)
      masks[run] = S::lanes_between(first_lane[run], first_lane[run + 1]);
  }

  bool whole() const { return count == 1 && lanes == S::kLanes; }
  size_t reach() const { return offset[count - 1] + S::kLanes; }

  size_t offset_of(size_t lane) const {
    size_t run = 0;
    while (first_lane[run + 1] <= lane) ++run;
    return offset[run] + lane;
  }

  // For the tensor's last channels, where reading a whole vector would pass its end.
  Vector read_lane_by_lane(const float* channel, Vector padding) const {
    float values[S::kLanes];
    S::store(values, padding);
    for (size_t lane = 0; lane < lanes; ++lane) values[lane] = channel[offset_of(lane)];
    return S::load(values);
  }
};

// Copies `depth` channels, less the centre, into tile[channel][kTileStride], and adds up their
// squares. Padding lanes get zero.
//
// A few channels at a time go across the whole tile. Going down all the channels for one vector
// is several times slower, since planes of 2^n floats all fall in the same sets of the cache.
template <class S>
void pack(const Runs<S>* runs, size_t vectors, const Span& span, const float* corner,
          const float* centre, size_t depth, float* tile, typename S::Vector* squares) {
  using Vector = typename S::Vector;
  constexpr size_t kGroup = 4;
  const size_t plane = span.plane, reach = runs[vectors - 1].reach(), left = span.end - corner;
  size_t d = 0;
  for (; d + kGroup <= depth && (d + kGroup - 1) * plane + reach <= left; d += kGroup) {
    const float* channels = corner + d * plane;
    Vector origin[kGroup], x[kGroup];
    CBOF_UNROLL for (size_t g = 0; g < kGroup; ++g) origin[g] = S::splat(centre[d + g]);
    for (size_t v = 0; v < vectors; ++v) {
      const Runs<S>& own = runs[v];
      if (own.whole()) {
        CBOF_UNROLL for (size_t g = 0; g < kGroup; ++g) x[g] = S::load(channels + g * plane + own.offset[0]);
      } else {
        CBOF_UNROLL for (size_t g = 0; g < kGroup; ++g) x[g] = origin[g];
        for (size_t run = 0; run < own.count; ++run)
          CBOF_UNROLL for (size_t g = 0; g < kGroup; ++g)
            x[g] = S::select(own.masks[run], S::load(channels + g * plane + own.offset[run]), x[g]);
      }
      Vector sum = S::splat(0);
      CBOF_UNROLL for (size_t g = 0; g < kGroup; ++g) {
        x[g] = S::sub(x[g], origin[g]);
        S::store(tile + (d + g) * kTileStride + v * S::kLanes, x[g]);
        sum = S::fma(x[g], x[g], sum);
      }
      squares[v] = S::add(squares[v], sum);
    }
  }
  for (; d < depth; ++d) {
    const Vector origin = S::splat(centre[d]);
    for (size_t v = 0; v < vectors; ++v) {
      const Vector x = S::sub(runs[v].read_lane_by_lane(corner + d * plane, origin), origin);
      S::store(tile + d * kTileStride + v * S::kLanes, x);
      squares[v] = S::fma(x, x, squares[v]);
    }
  }
}

}  // namespace
}  // namespace cbof
