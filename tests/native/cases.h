// Cases on standard input: six int64 (N, D, H, W, K, grid), then X, codebook and sigma.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

struct Case {
  int64_t n, d, h, w, k, grid;
  std::vector<float> x, codebook, sigma, histograms;
};

// Calls `run` to fill in each case's histograms, and writes them to standard output.
template <class Run>
void answer_cases(Run run) {
  const auto floats = [](size_t count) {
    std::vector<float> values(count);
    if (std::fread(values.data(), sizeof(float), count, stdin) != count) std::abort();
    return values;
  };
  for (int64_t sizes[6]; std::fread(sizes, sizeof sizes, 1, stdin) == 1;) {
    const auto [n, d, h, w, k, grid] = sizes;
    const int64_t bins = grid * grid * k;
    Case c{n, d, h, w, k, grid, floats(n * d * h * w), floats(bins * d), floats(bins), {}};
    c.histograms.assign(n * bins, NAN);
    run(c);
    std::fwrite(c.histograms.data(), sizeof(float), c.histograms.size(), stdout);
  }
}
