// Runs cases from standard input on one path, for builds that Python cannot load.
// A case is six int64 (N, D, H, W, K, grid), then X, codebook and sigma. Histograms come out.
#include <cstdio>
#include <cstdlib>

#include "bof_histogram.h"

namespace {

std::vector<float> read_floats(size_t count) {
  std::vector<float> values(count);
  if (std::fread(values.data(), sizeof(float), count, stdin) != count) std::abort();
  return values;
}

}  // namespace

int main() {
#ifdef EMULATED_PATH
  const cbof::Path& path = cbof::EMULATED_PATH;
#else
  const cbof::Path& path = cbof::chosen_path();
#endif
  for (int64_t sizes[6]; std::fread(sizes, sizeof sizes, 1, stdin) == 1;) {
    const auto [n, d, h, w, k, grid] = sizes;
    const int64_t s = grid * grid;
    const auto x = read_floats(n * d * h * w), codewords = read_floats(s * k * d);
    const auto sigma = read_floats(s * k);
    const cbof::Codebook codebook(codewords.data(), {s, k, d}, sigma.data(), {s, k}, grid);
    cbof::Job job(path, codebook, x.data(), {n, d, h, w});
    for (size_t piece = job.pieces(); piece-- > 0;) job.run_piece(piece);
    std::vector<float> histograms(n * s * k);
    job.write(histograms.data());
    std::fwrite(histograms.data(), sizeof(float), histograms.size(), stdout);
  }
}
