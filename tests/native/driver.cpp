// Runs the CPU kernel on one path, for builds that Python cannot load.
#include "bof_histogram.h"
#include "cases.h"

int main() {
#ifdef EMULATED_PATH
  const cbof::Path& path = cbof::EMULATED_PATH;
#else
  const cbof::Path& path = cbof::chosen_path();
#endif
  answer_cases([&](Case& c) {
    const int64_t s = c.grid * c.grid;
    const cbof::Codebook codebook(c.codebook.data(), {s, c.k, c.d}, c.sigma.data(), {s, c.k}, c.grid);
    cbof::Job job(path, codebook, c.x.data(), {c.n, c.d, c.h, c.w});
    for (size_t piece = job.pieces(); piece-- > 0;) job.run_piece(piece);
    job.write(c.histograms.data());
  });
}
