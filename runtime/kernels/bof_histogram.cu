// BoFHistogram on a CUDA GPU, in one launch. docs/op.md has the specification.
//
// Launch N * grid * grid blocks of kThreads. A block owns one region's histogram and adds to it
// in a fixed order, with no atomics, so every run gives the same bits.
#include <cuda_fp16.h>

namespace {

constexpr int kThreads = 256;
constexpr int kTile = 32;  // positions, codewords and channels in one step
constexpr int kWarps = kThreads / kTile;
constexpr int kOwn = kTile / kWarps;  // codewords that a thread measures, for one position
constexpr int kKept = 128;            // logits that fit in shared memory; more are made twice
constexpr float kLowest = -3e38f;

struct Shared {
  float x[kTile][kTile];                   // [channel][position]
  alignas(16) float v[kTile][kTile + 4];   // [channel][codeword]; a thread reads four at once
  float votes[kKept][kTile + 1];           // [codeword][position]; padded across the banks
  float top[kWarps][kTile], total[kWarps][kTile];
};

__device__ inline float widen(float x) { return x; }
__device__ inline float widen(__half x) { return __half2float(x); }

template <class Input>
struct Region {
  const Input* x;  // this thread's position in channel 0, or null past the region's end
  const float *codebook, *sigma;
  size_t plane;
  int channels, codewords;

  // This thread's logits for codewords first + warp * kOwn onward. The whole block must call it.
  __device__ void logits(Shared& shared, int first, float (&out)[kOwn]) const {
    const int lane = threadIdx.x % kTile, warp = threadIdx.x / kTile;
    float squares[kOwn] = {};
    for (int from = 0; from < channels; from += kTile) {
      for (int row = warp; row < kTile; row += kWarps) {
        shared.x[row][lane] = x && from + row < channels ? widen(x[(from + row) * plane]) : 0;
        const bool real = first + row < codewords && from + lane < channels;
        shared.v[lane][row] = real ? codebook[size_t(first + row) * channels + from + lane] : 0;
      }
      __syncthreads();
      // Differences, not the expanded square: nothing cancels near a codeword.
      float part[kOwn] = {};
#pragma unroll
      for (int d = 0; d < kTile; ++d) {
#pragma unroll
        for (int i = 0; i < kOwn; ++i) {
          const float difference = shared.x[d][lane] - shared.v[d][warp * kOwn + i];
          part[i] = fmaf(difference, difference, part[i]);
        }
      }
      for (int i = 0; i < kOwn; ++i) squares[i] += part[i];
      __syncthreads();
    }
    for (int i = 0; i < kOwn; ++i) {
      const int k = first + warp * kOwn + i;
      out[i] = k < codewords ? -sqrtf(squares[i]) / sigma[k] : kLowest;
    }
  }
};

template <class Input>
__device__ void histogram(const Input* x, const float* codebook, const float* sigma, float* out,
                          int channels, int height, int width, int codewords, int grid) {
  __shared__ Shared shared;
  const int lane = threadIdx.x % kTile, warp = threadIdx.x / kTile;
  const int image = blockIdx.x / (grid * grid), index = blockIdx.x % (grid * grid);
  const int i = index / grid, j = index % grid;
  const int top_row = i * height / grid, left = j * width / grid;
  const int columns = (j + 1) * width / grid - left;
  const int positions = ((i + 1) * height / grid - top_row) * columns;
  const size_t plane = size_t(height) * width;
  const Input* corner = x + image * plane * channels + size_t(top_row) * width + left;
  Region<Input> region{nullptr, codebook + size_t(index) * codewords * channels,
                       sigma + size_t(index) * codewords, plane, channels, codewords};
  out += size_t(blockIdx.x) * codewords;

  for (int done = 0; done < positions; done += kTile) {
    const int position = done + lane;
    region.x = position < positions ? corner + size_t(position / columns) * width + position % columns : nullptr;

    // The softmax's maximum and total, first over this thread's codewords and then the block's.
    float logits[kOwn], top = kLowest, total = 0;
    for (int first = 0; first < codewords; first += kTile) {
      region.logits(shared, first, logits);
      float highest = top;
      for (int n = 0; n < kOwn; ++n) highest = fmaxf(highest, logits[n]);
      total *= expf(top - highest);
      top = highest;
      for (int n = 0; n < kOwn; ++n) {
        total += expf(logits[n] - top);
        if (first < kKept) shared.votes[first + warp * kOwn + n][lane] = logits[n];
      }
    }
    shared.top[warp][lane] = top, shared.total[warp][lane] = total;
    __syncthreads();
    total = 0;
    for (int other = 0; other < kWarps; ++other) top = fmaxf(top, shared.top[other][lane]);
    for (int other = 0; other < kWarps; ++other)
      total += shared.total[other][lane] * expf(shared.top[other][lane] - top);
    const float share = 1 / (total * positions);

    for (int group = 0; group < codewords; group += kKept) {
      for (int first = 0; first < kKept && group + first < codewords; first += kTile) {
        if (group > 0) region.logits(shared, group + first, logits);
        for (int n = 0; n < kOwn; ++n) {
          float& vote = shared.votes[first + warp * kOwn + n][lane];
          vote = region.x ? expf((group > 0 ? logits[n] : vote) - top) * share : 0;
        }
      }
      __syncthreads();
      const int k = group + threadIdx.x;
      if (threadIdx.x < kKept && k < codewords) {
        float sum = 0;
        for (int p = 0; p < kTile; ++p) sum += shared.votes[threadIdx.x][p];
        out[k] = done == 0 ? sum : out[k] + sum;
      }
      __syncthreads();
    }
  }
}

}  // namespace

// The weights and the result are float32 for either input.
#define CBOF_KERNEL(name, Input)                                                                 \
  extern "C" __global__ void __launch_bounds__(kThreads)                                         \
      name(const Input* x, const float* codebook, const float* sigma, float* out, int channels,  \
           int height, int width, int codewords, int grid) {                                     \
    histogram(x, codebook, sigma, out, channels, height, width, codewords, grid);                \
  }

CBOF_KERNEL(bof_histogram_float32, float)
CBOF_KERNEL(bof_histogram_float16, __half)
