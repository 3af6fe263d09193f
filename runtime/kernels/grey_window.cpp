// An upright window of a BGR or grey image, resampled to grey, with black beyond the image.
//
// It takes the same samples as `crop.resample`. Upright, they are separable: rows and colours are
// mixed first, as plain runs that vectorise, and only then are columns picked.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <new>
#include <vector>

#if defined(__x86_64__) && defined(__GLIBC__)
#define CBOF_VECTOR_LOOP __attribute__((target_clones("avx2", "default")))
#else
#define CBOF_VECTOR_LOOP
#endif

namespace {

constexpr int kOne = 256;  // a byte times a weight fits 16 bits

// One bilinear sample along one axis. Beyond the image, its weights are zero.
struct Sample {
  int32_t lower, upper;
  uint16_t lower_weight, upper_weight;
};

void plan(double centre, double step, int samples, int outputs, int size, std::vector<Sample>& all) {
  all.resize(static_cast<size_t>(outputs) * samples);
  const double spacing = step / samples, origin = centre - 0.5 - spacing * (all.size() - 1) / 2;
  for (size_t index = 0; index < all.size();)
    for (int sample = 0; sample < samples; ++sample, ++index) {
      const double unbounded = origin + spacing * index;
      const double at = unbounded > -2 ? std::min<double>(unbounded, size) : -2;  // NaN too
      const int lower = static_cast<int>(at + 2) - 2;
      const int share = kOne * (sample + 1) / samples - kOne * sample / samples;  // they sum to one
      const int upper_weight = static_cast<int>((at - lower) * share + 0.5);
      const auto inside = [size](int pixel, int weight) {
        return static_cast<uint16_t>(pixel >= 0 && pixel < size ? weight : 0);
      };
      all[index] = {std::clamp(lower, 0, size - 1), std::clamp(lower + 1, 0, size - 1),
                    inside(lower, share - upper_weight), inside(lower + 1, upper_weight)};
    }
}

template <int kSamples>
__attribute__((always_inline)) inline void mix_some_rows(const uint8_t* corner, size_t stride, const Sample* rows,
                                                         size_t count, uint16_t* __restrict mixed) {
  const uint8_t* starts[2 * kSamples];
  uint16_t weights[2 * kSamples];
  for (int i = 0; i < kSamples; ++i) {
    starts[2 * i] = corner + rows[i].lower * stride, weights[2 * i] = rows[i].lower_weight;
    starts[2 * i + 1] = corner + rows[i].upper * stride, weights[2 * i + 1] = rows[i].upper_weight;
  }
  for (size_t i = 0; i < count; ++i) {
    uint16_t sum = 0;
    for (int row = 0; row < 2 * kSamples; ++row) sum += starts[row][i] * weights[row];
    mixed[i] = sum;
  }
}

CBOF_VECTOR_LOOP void mix_rows(const uint8_t* corner, size_t stride, const Sample* rows, int samples,
                               size_t count, uint16_t* __restrict mixed) {
  switch (samples) {
    case 1: return mix_some_rows<1>(corner, stride, rows, count, mixed);
    case 2: return mix_some_rows<2>(corner, stride, rows, count, mixed);
    case 3: return mix_some_rows<3>(corner, stride, rows, count, mixed);
    default: return mix_some_rows<4>(corner, stride, rows, count, mixed);
  }
}

// Leaves each pixel's grey where its blue was. Doing every offset is quicker than every third.
CBOF_VECTOR_LOOP void mix_colours(size_t count, uint16_t* mixed) {
  const auto part = [](uint32_t level, uint32_t luma) { return static_cast<uint16_t>(level * luma >> 16); };
  for (size_t i = 0; i < count; ++i)
    mixed[i] = part(mixed[i], 7471) + part(mixed[i + 1], 38470) + part(mixed[i + 2], 19595);
}

template <int kSamples>
void mix_columns(const uint16_t* __restrict mixed, const Sample* __restrict column, int count,
                 uint8_t* __restrict out) {
  for (int i = 0; i < count; ++i) {
    uint32_t sum = kOne * kOne / 2;
    for (int sample = 0; sample < kSamples; ++sample, ++column)
      sum += mixed[column->lower] * column->lower_weight + mixed[column->upper] * column->upper_weight;
    out[i] = sum / (kOne * kOne);
  }
}

CBOF_VECTOR_LOOP void standardise(const uint8_t* grey, size_t count, double flat_contrast,
                                  float* __restrict out) {
  uint64_t sum = 0, squares = 0;
  for (size_t i = 0; i < count; ++i) sum += grey[i], squares += static_cast<uint16_t>(grey[i] * grey[i]);
  const double mean = static_cast<double>(sum) / count;
  const double variance = std::max(static_cast<double>(squares) / count - mean * mean, 0.0);
  const float gain = 1 / (std::sqrt(variance) + flat_contrast), level = mean;
  for (size_t i = 0; i < count; ++i) out[i] = (grey[i] - level) * gain;
}

}  // namespace

// `image` is dense, with 1 or 3 channels. `samples` is 1 to 4. `standardised`, unless null, also
// gets the window as a network's input. False means out of memory.
extern "C" __attribute__((visibility("default"))) bool cbof_grey_window(
    const uint8_t* image, int height, int width, int channels, double x, double y, double step,
    int samples, uint8_t* out, int out_height, int out_width, float* standardised,
    double flat_contrast) try {
  std::vector<Sample> rows, columns;
  plan(y, step, samples, out_height, height, rows);
  plan(x, step, samples, out_width, width, columns);
  const int first = columns.front().lower;
  // Whole vectors where the image allows: a scalar remainder would take as long as the rest.
  const size_t stride = static_cast<size_t>(width) * channels;
  const size_t needed = static_cast<size_t>(columns.back().upper + 1 - first) * channels;
  const size_t count = std::min((needed + 31) / 32 * 32, stride - first * channels);
  for (Sample& column : columns)
    column.lower = (column.lower - first) * channels, column.upper = (column.upper - first) * channels;
  std::vector<uint16_t> mixed(count + 2);
  constexpr decltype(&mix_columns<1>) kMixers[] = {mix_columns<1>, mix_columns<2>, mix_columns<3>, mix_columns<4>};
  for (size_t row = 0; row < static_cast<size_t>(out_height); ++row) {
    mix_rows(image + first * channels, stride, &rows[row * samples], samples, count, mixed.data());
    if (channels == 3) mix_colours(count, mixed.data());
    kMixers[samples - 1](mixed.data(), columns.data(), out_width, out + row * out_width);
  }
  if (standardised) standardise(out, static_cast<size_t>(out_height) * out_width, flat_contrast, standardised);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}
