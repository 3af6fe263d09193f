// BoFHistogram on the CPU, free of onnxruntime. docs/op.md has the specification.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "path.h"

namespace cbof {

using Shape = std::vector<int64_t>;

// The paths that this CPU can run, quickest first.
std::vector<const Path*> available_paths();

// The quickest path, or the one that the CBOF_KERNEL environment variable names.
const Path& chosen_path();

// Codewords and widths, checked and laid out for the kernel.
class Codebook {
 public:
  Codebook(const float* codewords, const Shape& shape, const float* sigma, const Shape& sigma_shape,
           int64_t grid);

  // Checks X's shape, and gives the result's.
  Shape output_shape(const Shape& x_shape) const;
  RegionCodebook region(size_t index) const;

  size_t grid, codewords, channels;

 private:
  bool fits_float32_ = true;
  std::vector<float> original_, sigma_, centre_, panels_, norms_, scales_;
};

// One run of the op, cut into pieces that any threads may take in any order.
// The cut depends on the shape alone, so the result is the same for any number of threads.
class Job {
 public:
  Job(const Path& path, const Codebook& codebook, const float* x, const Shape& x_shape);

  size_t pieces() const { return batch_ * pieces_.size(); }
  bool worth_sharing() const;
  void run_piece(size_t index);
  void write(float* histograms);  // once, after every piece has run

 private:
  struct Piece {
    size_t region, corner, columns, positions, first, count;
  };

  const Path& path_;
  const Codebook& codebook_;
  const float* x_;
  size_t batch_, height_, width_;
  std::vector<Piece> pieces_;  // of one image
  std::vector<double> sums_;   // [image][piece][codeword]
};

}  // namespace cbof
