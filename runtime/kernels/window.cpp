// An upright window of a BGR or grey image, resampled to grey or to RGB planes, with black beyond
// the image.
//
// It takes the same samples as `crop.resample`. Upright, they are separable. Rows are mixed first,
// as plain runs. A band of them is then interleaved, so that picking a column loads one vector.
#include "window.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#if defined(__x86_64__) && defined(__GLIBC__)
#define CBOF_VECTOR_LOOP __attribute__((target_clones("avx2", "default")))
#else
#define CBOF_VECTOR_LOOP
#endif
#define CBOF_INLINE __attribute__((always_inline)) inline  // so that each clone has its own copy

namespace {

constexpr int kOne = 256;      // a byte times a weight fits 16 bits
constexpr int kBand = 8;       // rows of the window that are made together
constexpr size_t kRun = 1536;  // values mixed at a time: whole pixels, and enough to be prefetched
constexpr int kLevels = 256;

// One bilinear sample along one axis. Beyond the image, its weights are zero.
struct Sample {
  int32_t lower, upper;
  uint16_t lower_weight, upper_weight;
};

template <int kSamples>
CBOF_INLINE std::vector<Sample> plan(double centre, double step, int outputs, int size) {
  const bool stretched = std::isinf(step);
  if (stretched) centre = size / 2.0, step = static_cast<double>(size) / outputs;
  // A stretched image goes on beyond its edge as it ends.
  const double least = stretched ? 0 : -2, most = stretched ? size - 1 : size;
  std::vector<Sample> all(static_cast<size_t>(outputs) * kSamples);
  const double spacing = step / kSamples, origin = centre - 0.5 - spacing * (all.size() - 1) / 2;
  for (size_t index = 0; index < all.size();)
    for (int sample = 0; sample < kSamples; ++sample, ++index) {
      const double unbounded = origin + spacing * index;
      const double at = unbounded > least ? std::min(unbounded, most) : least;  // NaN too
      const int lower = static_cast<int>(at + 2) - 2;
      const int share = kOne * (sample + 1) / kSamples - kOne * sample / kSamples;  // they sum to one
      const int upper_weight = static_cast<int>((at - lower) * share + 0.5);
      const auto inside = [size](int pixel, int weight) {
        return static_cast<uint16_t>(pixel >= 0 && pixel < size ? weight : 0);
      };
      all[index] = {std::clamp(lower, 0, size - 1), std::clamp(lower + 1, 0, size - 1),
                    inside(lower, share - upper_weight), inside(lower + 1, upper_weight)};
    }
  return all;
}

template <int kSamples>
CBOF_INLINE void mix_rows(const uint8_t* corner, size_t stride, const Sample* rows, size_t count,
                          uint16_t* __restrict mixed) {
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

using Lanes = uint16_t __attribute__((vector_size(2 * kBand)));

#ifdef __clang__
#define CBOF_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else  // GCC has the other only from 12, and JetPack 6 has 11
#define CBOF_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, Lanes{__VA_ARGS__})
#endif

// Transposes whole 8 x 8 blocks, by three rounds of zips, so `band` needs room for one more.
CBOF_INLINE void interleave(const uint16_t (&rows)[kBand][kRun], size_t count, uint16_t* __restrict band) {
  for (size_t i = 0; i < count; i += kBand) {
    Lanes block[kBand], zipped[kBand];
    for (int row = 0; row < kBand; ++row) std::memcpy(&block[row], &rows[row][i], sizeof(Lanes));
    for (int round = 0; round < 3; ++round) {
      for (int row = 0; row < 4; ++row) {
        zipped[2 * row] = CBOF_SHUFFLE(block[row], block[row + 4], 0, 8, 1, 9, 2, 10, 3, 11);
        zipped[2 * row + 1] = CBOF_SHUFFLE(block[row], block[row + 4], 4, 12, 5, 13, 6, 14, 7, 15);
      }
      for (int row = 0; row < kBand; ++row) block[row] = zipped[row];
    }
    for (int row = 0; row < kBand; ++row) std::memcpy(band + (i + row) * kBand, &block[row], sizeof(Lanes));
  }
}

CBOF_INLINE uint16_t luma(uint16_t blue, uint16_t green, uint16_t red) {
  const auto part = [](uint32_t level, uint32_t share) { return static_cast<uint16_t>(level * share >> 16); };
  return part(blue, 7471) + part(green, 38470) + part(red, 19595);
}

CBOF_INLINE void mix_colours(const uint16_t* __restrict bgr, size_t pixels, uint16_t* __restrict grey) {
  for (size_t i = 0; i < pixels; ++i, bgr += 3 * kBand, grey += kBand)
#pragma omp simd
    for (int row = 0; row < kBand; ++row) grey[row] = luma(bgr[row], bgr[kBand + row], bgr[2 * kBand + row]);
}

template <int kSamples>
CBOF_INLINE void mix_columns(const uint16_t* __restrict band, const Sample* __restrict columns, size_t count,
                             uint32_t* __restrict sums, uint8_t* __restrict bytes) {
  for (size_t i = 0; i < count; ++i, columns += kSamples)
#pragma omp simd
    for (int row = 0; row < kBand; ++row) {
      uint32_t sum = kOne * kOne / 2;
      for (int sample = 0; sample < kSamples; ++sample) {
        const Sample& column = columns[sample];
        sum += (band + column.lower)[row] * column.lower_weight + (band + column.upper)[row] * column.upper_weight;
      }
      sums[i * kBand + row] = sum;
    }
  // Apart, since eight bytes would hold the loop above to half a vector.
  for (size_t i = 0; i < count * kBand; ++i) bytes[i] = sums[i] / (kOne * kOne);
}

// From a band's interleaved bytes to the first `rows` of its rows.
CBOF_INLINE void separate(const uint8_t* __restrict band, size_t width, int rows, uint8_t* __restrict out) {
  if (rows == kBand) {
#pragma omp simd
    for (size_t i = 0; i < width; ++i)
      for (int row = 0; row < kBand; ++row) out[row * width + i] = band[i * kBand + row];
  } else {
    for (int row = 0; row < rows; ++row)
      for (size_t i = 0; i < width; ++i) out[row * width + i] = band[i * kBand + row];
  }
}

template <int kSamples>
CBOF_INLINE void sample(const Window& w, int planes, uint8_t* levels) {
  const std::vector<Sample> rows = plan<kSamples>(w.y, w.step, w.height, w.image_height);
  std::vector<Sample> columns = plan<kSamples>(w.x, w.step, w.width, w.image_width);
  const int first = columns.front().lower, channels = w.image_channels;
  // Whole vectors where the image allows: a scalar remainder would take as long as the rest.
  const size_t stride = static_cast<size_t>(w.image_width) * channels, width = w.width;
  const size_t needed = static_cast<size_t>(columns.back().upper + 1 - first) * channels;
  const size_t count = std::min((needed + 31) / 32 * 32, stride - first * channels);
  for (Sample& column : columns) {
    column.lower = (column.lower - first) * planes * kBand;
    column.upper = (column.upper - first) * planes * kBand;
  }
  alignas(64) uint16_t mixed[kBand][kRun], colours[kRun * kBand];
  const std::unique_ptr<uint16_t[]> band(new uint16_t[(count + kBand) * kBand]);
  const std::unique_ptr<uint32_t[]> sums(new uint32_t[width * kBand]);
  const std::unique_ptr<uint8_t[]> bytes(new uint8_t[width * kBand]);
  for (int top = 0; top < w.height; top += kBand) {
    for (size_t done = 0; done < count; done += kRun) {
      const size_t run = std::min(kRun, count - done);
      for (int row = 0; row < kBand; ++row) {
        const Sample* own = &rows[static_cast<size_t>(std::min(top + row, w.height - 1)) * kSamples];
        mix_rows<kSamples>(w.image + first * channels + done, stride, own, run, mixed[row]);
      }
      interleave(mixed, run, planes < channels ? colours : &band[done * kBand]);
      if (planes < channels) mix_colours(colours, run / 3, &band[done / 3 * kBand]);
    }
    for (size_t plane = 0; plane < static_cast<size_t>(planes); ++plane) {  // RGB, from BGR
      mix_columns<kSamples>(&band[(planes - 1 - plane) * kBand], columns.data(), width, sums.get(), bytes.get());
      separate(bytes.get(), width, std::min(kBand, w.height - top), levels + (plane * w.height + top) * width);
    }
  }
}

// A tile of a pyramid's first two levels is made of the means of whole blocks of pixels. If this
// window is one, gives the bits that `sample` would, in two thirds of the time.
template <int kStep>
CBOF_INLINE bool average_blocks(const Window& w, int planes, uint8_t* levels) {
  const double edges[] = {w.x / kStep - w.width / 2.0, w.y / kStep - w.height / 2.0};
  if (w.step != kStep || w.samples != kStep || w.image_width % kStep || w.image_height % kStep) return false;
  for (double edge : edges)
    if (!(std::abs(edge) < 1e9 && edge == std::floor(edge))) return false;
  const int64_t left = edges[0], top = edges[1], from = std::max<int64_t>(left, 0);
  const int64_t count = std::min<int64_t>(left + w.width, w.image_width / kStep) - from;
  const int64_t bottom = std::min<int64_t>(top + w.height, w.image_height / kStep);
  const int64_t area = int64_t{w.height} * w.width, stride = int64_t{w.image_width} * w.image_channels;
  std::memset(levels, 0, planes * area);
  if (count <= 0) return true;
  const int64_t pixels = count * kStep;
  const std::unique_ptr<uint16_t[]> scratch(new uint16_t[planes * pixels]);
  uint16_t* const mixed = scratch.get();
  for (int64_t y = std::max<int64_t>(top, 0); y < bottom; ++y) {
    const uint8_t* in = w.image + (y * stride + from * w.image_channels) * kStep;
    const auto down = [=](int64_t i) -> uint16_t { return (in[i] + in[i + (kStep - 1) * stride]) * (kOne / 2); };
    if (w.image_channels == 1) {
#pragma omp simd
      for (int64_t i = 0; i < pixels; ++i) mixed[i] = down(i);
    } else if (planes == 1) {
#pragma omp simd
      for (int64_t i = 0; i < pixels; ++i) mixed[i] = luma(down(3 * i), down(3 * i + 1), down(3 * i + 2));
    } else {
#pragma omp simd
      for (int64_t i = 0; i < pixels; ++i)
        mixed[i] = down(3 * i + 2), mixed[pixels + i] = down(3 * i + 1), mixed[2 * pixels + i] = down(3 * i);
    }
    for (int plane = 0; plane < planes; ++plane) {
      const uint16_t* row = mixed + plane * pixels;
      uint8_t* out = levels + plane * area + (y - top) * w.width + (from - left);
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) out[i] = (row[kStep * i] + row[kStep * i + kStep - 1] + kOne) / (2 * kOne);
    }
  }
  return true;
}

CBOF_VECTOR_LOOP void sample(const Window& w, int planes, uint8_t* levels) {
  if (average_blocks<1>(w, planes, levels) || average_blocks<2>(w, planes, levels)) return;
  switch (w.samples) {
    case 1: return sample<1>(w, planes, levels);
    case 2: return sample<2>(w, planes, levels);
    case 3: return sample<3>(w, planes, levels);
    default: return sample<4>(w, planes, levels);
  }
}

void look_up(const uint8_t* levels, size_t count, const float* table, float* __restrict out) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) out[i] = table[levels[i]];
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

bool cbof_window(const void* request, uint8_t* levels, float* input, const float* tables) try {
  Window w;
  std::memcpy(&w, request, sizeof w);
  const size_t area = static_cast<size_t>(w.height) * w.width;
  const int planes = std::min(w.channels, w.image_channels);
  std::unique_ptr<uint8_t[]> unwanted;
  if (!levels) unwanted.reset(levels = new uint8_t[planes * area]);
  sample(w, planes, levels);
  for (int channel = 0; input && channel < w.channels; ++channel, input += area) {
    const uint8_t* plane = levels + channel % planes * area;
    if (tables)
      look_up(plane, area, tables + channel * kLevels, input);
    else
      standardise(plane, area, w.flat_contrast, input);
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}
