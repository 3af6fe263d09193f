// The fused loop, written once over a small set of vector operations `S`.
//
// Lanes are positions. A tile of them goes through product, root, softmax and sum while it is in
// L1, and the softmax needs no operation across lanes.
#pragma once

#include "pack.h"

namespace cbof {
namespace {

// 2^x for x <= 0, within 3e-6 of its size: a minimax quartic on the fraction.
// Stage by stage over several vectors, because one alone is a long chain that stalls the core.
template <class S, size_t kCount>
void exp2(typename S::Vector (&x)[kCount]) {
  const auto rounder = S::splat(12582912.0f + 127);  // leaves a biased exponent in the low bits
  typename S::Vector shifted[kCount], power[kCount];
#define CBOF_EACH CBOF_UNROLL for (size_t i = 0; i < kCount; ++i)
  CBOF_EACH x[i] = S::max(x[i], S::splat(-60));  // far enough from denormals, which are slow
  CBOF_EACH shifted[i] = S::add(x[i], rounder);
  CBOF_EACH x[i] = S::sub(x[i], S::sub(shifted[i], rounder));
  CBOF_EACH power[i] = S::fma(S::splat(0.00957010206f), x[i], S::splat(0.0559178632f));
  CBOF_EACH power[i] = S::fma(power[i], x[i], S::splat(0.240247448f));
  CBOF_EACH power[i] = S::fma(power[i], x[i], S::splat(0.693121814f));
  CBOF_EACH power[i] = S::fma(power[i], x[i], S::splat(0.999999261f));
  CBOF_EACH x[i] = S::mul(power[i], S::low_bits_as_exponent(shifted[i]));
#undef CBOF_EACH
}

// values[k][strip] = (norms[k], or else what it held) + tile[:, strip] . panel[:, k]
// Not inlined: it needs every register, and would be made to share them.
template <class S, size_t kVectors>
__attribute__((noinline)) void product(const float* tile, const float* panel, size_t depth,
                                       const float* norms, float* values) {
  using Vector = typename S::Vector;
  Vector dots[kPanel][kVectors];
  CBOF_UNROLL for (size_t k = 0; k < kPanel; ++k)
    CBOF_UNROLL for (size_t v = 0; v < kVectors; ++v) dots[k][v] = S::splat(0);
  _Pragma("GCC unroll 4") for (size_t d = 0; d < depth; ++d) {
    Vector x[kVectors];
    CBOF_UNROLL for (size_t v = 0; v < kVectors; ++v) x[v] = S::load(tile + d * kTileStride + v * S::kLanes);
    CBOF_UNROLL for (size_t k = 0; k < kPanel; ++k) {
      const Vector weight = S::splat(panel[d * kPanel + k]);
      CBOF_UNROLL for (size_t v = 0; v < kVectors; ++v) dots[k][v] = S::fma(x[v], weight, dots[k][v]);
    }
  }
  CBOF_UNROLL for (size_t k = 0; k < kPanel; ++k)
    CBOF_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      float* value = values + k * kTileStride + v * S::kLanes;
      S::store(value, S::add(dots[k][v], norms ? S::splat(norms[k]) : S::load(value)));
    }
}

template <size_t kCount>
struct Strip {
  static constexpr size_t kVectors = kCount;
  size_t first;
};

// Cuts `vectors` into strips that fit the registers.
template <size_t kWidest, class Action>
void for_each_strip(size_t first, size_t vectors, Action action) {
  // One vector alone cannot keep the multipliers busy, so never leave just one.
  for (; vectors >= kWidest && (vectors != kWidest + 1 || kWidest <= 2); first += kWidest, vectors -= kWidest)
    action(Strip<kWidest>{first});
  if constexpr (kWidest > 1) for_each_strip<kWidest - 1>(first, vectors, action);
}

template <class S>
class Tile {
  using Vector = typename S::Vector;
  static constexpr size_t kLanes = S::kLanes, kMostVectors = kTile / kLanes;

 public:
  Tile(const RegionCodebook& book, const Span& span, size_t done, float* values)
      : book_(book), span_(span), values_(values) {
    const size_t positions = span.count - done < kTile ? span.count - done : kTile;
    size_t row = (span.first + done) / span.columns, column = (span.first + done) % span.columns;
    vectors_ = (positions + kLanes - 1) / kLanes;
    for (size_t v = 0; v < vectors_; ++v) {
      runs_[v].locate(span, positions - v * kLanes, row, column);
      squares_[v] = S::splat(0);
      nearest_[v] = S::splat(3e38f);
      least_[v] = S::splat(3e38f);
    }
  }

  void vote(float* lane_sums, double* sums) {
    const size_t channels = book_.channels, codewords = book_.codewords;
    alignas(64) float tile[kChunk * kTileStride];
    for (size_t from = 0; from < channels; from += kChunk) {
      const bool last = channels - from <= kChunk;
      const size_t depth = last ? channels - from : kChunk;
      pack<S>(runs_, vectors_, span_, span_.corner + from * span_.plane, book_.centre + from, depth, tile, squares_);
      for_each_strip<S::kStripVectors>(0, vectors_, [&](auto strip) {
        const size_t at = strip.first * kLanes;
        for (size_t k = 0; k < codewords; k += kPanel) {
          product<S, decltype(strip)::kVectors>(tile + at, book_.panels + k * channels + from * kPanel, depth,
                                     from == 0 ? book_.norms + k : nullptr, values_ + k * kTileStride + at);
          if (last) square_logits(strip, k, codewords - k < kPanel ? codewords - k : kPanel);
        }
        if (last) add_softmax(strip, lane_sums, sums);
      });
    }
  }

 private:
  // The softmax's maximum is found among the squares, so that the roots can share a loop with the
  // exponentials, which use other units of the core.
  template <size_t kVectors>
  void square_logits(Strip<kVectors> strip, size_t first, size_t count) {
    float* values = values_ + first * kTileStride;
    const float* scales = book_.scales + first;
    CBOF_UNROLL for (size_t i = 0; i < kVectors; ++i) {
      const size_t v = strip.first + i;
      Vector nearest = nearest_[v], least = least_[v];
      const Vector squares = squares_[v];
      CBOF_UNROLL for (size_t k = 0; k < kPanel; ++k) {
        if (k == count) break;
        float* value = values + k * kTileStride + v * kLanes;
        const Vector squared = S::add(S::load(value), squares);
        const Vector scaled = S::mul(squared, S::splat(scales[k]));
        nearest = S::min(nearest, squared);  // if negative, `settle` discards the NaN root
        least = S::min(least, scaled);
        S::store(value, scaled);
      }
      nearest_[v] = nearest, least_[v] = least;
    }
  }

  template <size_t kVectors>
  void add_softmax(Strip<kVectors> strip, float* lane_sums, double* sums) {
    const size_t codewords = book_.codewords;
    float* values = values_ + strip.first * kLanes;
    Vector* least = least_ + strip.first;
    Vector total[kVectors], share[kVectors], roots[kVectors], weights[kVectors];
    CBOF_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      least[v] = S::sqrt(least[v]), total[v] = S::splat(0);
      roots[v] = S::sqrt(S::load(values + v * kLanes));
    }
    for (size_t k = 0; k < codewords; ++k) {
      float* row = values + k * kTileStride;
      const float* next = k + 1 < codewords ? row + kTileStride : row;  // roots run a row ahead
      CBOF_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        weights[v] = S::sub(least[v], roots[v]);
        roots[v] = S::sqrt(S::load(next + v * kLanes));
      }
      exp2<S>(weights);
      CBOF_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        S::store(row + v * kLanes, weights[v]);
        total[v] = S::add(total[v], weights[v]);
      }
    }
    CBOF_UNROLL for (size_t v = 0; v < kVectors; ++v) share[v] = settle(strip.first + v, total[v], sums);
    for (size_t k = 0; k < codewords; ++k) {
      Vector sum = S::load(lane_sums + k * kLanes);
      CBOF_UNROLL for (size_t v = 0; v < kVectors; ++v)
        sum = S::fma(S::load(values + k * kTileStride + v * kLanes), share[v], sum);
      S::store(lane_sums + k * kLanes, sum);
    }
  }

  // Gives each lane's 1 / total, or 0 for a lane that is padding or is done again in float64.
  //
  // Float32 fails in two ways. Near a codeword the expanded square cancels, which costs the
  // distance a share of |x|^2 / distance^2 roundings. And a large logit magnifies any rounding.
  // Neither matters where one codeword takes the whole vote.
  Vector settle(size_t v, Vector total, double* sums) {
    const Vector one = S::splat(1), share = S::div(one, total);
    // Scaled and offset so that squares near either end of float32's range count as risky.
    const Vector magnitude = S::fma(squares_[v], S::splat(4), S::splat(1e-30f));
    const Vector cancellation = S::div(magnitude, S::max(nearest_[v], S::splat(0)));
    const Vector distance_error = S::fma(cancellation, S::splat(1.5e-7f), S::splat(2.5e-7f));
    const Vector logit_error = S::mul(distance_error, S::fma(least_[v], S::splat(0.693f), S::splat(4)));
    const Vector contested = S::min(S::sub(S::splat(1.0001f), share), S::splat(0.25f));
    const Vector risk = S::mul(logit_error, contested);
    constexpr float kTolerated = 5e-5f;
    const bool in_range = book_.fits_float32;
    const auto used = S::lanes_between(0, runs_[v].lanes);
    if (in_range && S::all_below(risk, S::splat(kTolerated))) return S::select(used, share, S::splat(0));

    float shares[kLanes], risks[kLanes], errors[kLanes];
    S::store(shares, share), S::store(risks, risk), S::store(errors, logit_error);
    for (size_t lane = 0; lane < kLanes; ++lane) {
      float* weights = values_ + v * kLanes + lane;
      if (lane < runs_[v].lanes) {
        if (in_range && risks[lane] < kTolerated) continue;  // false for NaN too
        add_exact_vote(book_, span_.corner + runs_[v].offset_of(lane), span_.plane,
                       in_range && errors[lane] < 1 ? weights : nullptr, kTileStride, sums);
      }
      shares[lane] = 0;
      for (size_t k = 0; k < book_.codewords; ++k) weights[k * kTileStride] = 0;
    }
    return S::load(shares);
  }

  const RegionCodebook& book_;
  const Span& span_;
  float* values_;  // [K][kTileStride]: partial squares, then squared logits, then weights
  size_t vectors_;
  Runs<S> runs_[kMostVectors];
  Vector squares_[kMostVectors], nearest_[kMostVectors], least_[kMostVectors];
};

template <class S>
void add_votes(const RegionCodebook& book, const Span& span, float* scratch, double* sums) {
  float* lane_sums = scratch;
  float* values = scratch + book.codewords * kWidestVector;
  for (size_t k = 0; k < book.codewords; ++k) S::store(lane_sums + k * S::kLanes, S::splat(0));
  for (size_t done = 0; done < span.count; done += kTile)
    Tile<S>(book, span, done, values).vote(lane_sums, sums);
  for (size_t k = 0; k < book.codewords; ++k) sums[k] += S::sum(S::load(lane_sums + k * S::kLanes));
}

template <class S>
double multiply_adds(size_t rounds) {
  constexpr size_t kChains = kPanel * S::kStripVectors;
  volatile float opaque = 0.5f;  // keeps the compiler from working the loop out
  const auto half = S::splat(opaque);
  typename S::Vector chains[kChains];
  CBOF_UNROLL for (size_t i = 0; i < kChains; ++i) chains[i] = S::splat(opaque);
  for (size_t round = 0; round < rounds; ++round)
    CBOF_UNROLL for (size_t i = 0; i < kChains; ++i) chains[i] = S::fma(half, half, chains[i]);
  CBOF_UNROLL for (size_t i = 0; i < kChains; ++i) opaque = S::sum(chains[i]);
  return static_cast<double>(rounds) * kChains * S::kLanes;
}

}  // namespace
}  // namespace cbof
