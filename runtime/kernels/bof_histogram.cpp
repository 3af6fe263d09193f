#include "bof_histogram.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <stdexcept>

namespace cbof {
namespace {

// Whole tiles, and short enough for float32 to sum.
constexpr size_t kPiecePositions = 384;
// Below this many multiply-adds, waking another thread costs more than it saves.
constexpr size_t kSharedFrom = 400'000;

std::string text(const Shape& shape) {
  std::string sizes;
  for (int64_t size : shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  return "[" + sizes + "]";
}

[[noreturn]] void refuse(const std::string& why) {
  throw std::invalid_argument("BoFHistogram: " + why);
}

size_t whole_panels(size_t codewords) { return (codewords + kPanel - 1) / kPanel * kPanel; }

// The sum of term(0) ... term(count - 1), in several chains so that it vectorises.
template <class Term>
double sum_of(size_t count, Term term) {
  double chains[8] = {};
  size_t i = 0;
  for (; i + 8 <= count; i += 8)
    for (size_t chain = 0; chain < 8; ++chain) chains[chain] += term(i + chain);
  double sum = 0;
  for (; i < count; ++i) sum += term(i);
  for (double chain : chains) sum += chain;
  return sum;
}

}  // namespace

Codebook::Codebook(const float* values, const Shape& shape, const float* sigma,
                   const Shape& sigma_shape, int64_t grid_side) {
  if (grid_side < 1) refuse("grid must be at least 1, not " + std::to_string(grid_side));
  if (shape.size() != 3 || shape[0] % grid_side != 0 || shape[0] / grid_side != grid_side ||
      shape[1] < 1 || shape[2] < 1)
    refuse("codebook must be [grid * grid, K, D] with grid " + std::to_string(grid_side) +
           ", not " + text(shape));
  if (sigma_shape != Shape{shape[0], shape[1]})
    refuse("sigma must be " + text({shape[0], shape[1]}) + ", not " + text(sigma_shape));
  grid = grid_side, codewords = shape[1], channels = shape[2];
  const size_t regions = shape[0], padded = whole_panels(codewords);
  original_.assign(values, values + regions * codewords * channels);
  sigma_.assign(sigma, sigma + regions * codewords);
  centre_.resize(regions * channels);
  panels_.resize(regions * padded * channels);
  norms_.resize(regions * padded);
  scales_.resize(regions * padded);
  for (size_t s = 0; s < regions; ++s) {
    const float* rows = values + s * codewords * channels;
    float* centre = &centre_[s * channels];
    const float share = 1.0f / codewords;
    for (size_t k = 0; k < codewords; ++k)
      for (size_t d = 0; d < channels; ++d) centre[d] += rows[k * channels + d] * share;
    for (size_t k = 0; k < codewords; ++k) {
      const float width = sigma[s * codewords + k], *row = rows + k * channels;
      if (!(width > 0)) refuse("sigma must be positive, not " + std::to_string(width));
      float* panel = &panels_[(s * padded + k - k % kPanel) * channels + k % kPanel];
      for (size_t d = 0; d < channels; ++d) panel[d * kPanel] = -2 * (row[d] - centre[d]);
      const double norm = sum_of(channels, [=](size_t d) {
        const double offset = row[d] - centre[d];
        return offset * offset;
      });
      const bool fits = norm < 1e30 && width > 1e-15f && width < 1e15f;
      fits_float32_ = fits_float32_ && fits;
      norms_[s * padded + k] = fits ? static_cast<float>(norm) : 0;
      scales_[s * padded + k] = fits ? static_cast<float>(std::pow(1.4426950408889634 / width, 2)) : 0;
    }
  }
}

Shape Codebook::output_shape(const Shape& x) const {
  if (x.size() != 4 || x[1] != static_cast<int64_t>(channels))
    refuse("X must be [N, " + std::to_string(channels) + ", H, W], not " + text(x));
  if (std::min(x[2], x[3]) < static_cast<int64_t>(grid))
    refuse("X is " + text(x) + ", a map smaller than the grid of " + std::to_string(grid));
  return {x[0], static_cast<int64_t>(grid * grid * codewords)};
}

RegionCodebook Codebook::region(size_t s) const {
  const size_t padded = whole_panels(codewords);
  return {codewords,
          channels,
          fits_float32_,
          &original_[s * codewords * channels],
          &sigma_[s * codewords],
          &centre_[s * channels],
          &panels_[s * padded * channels],
          &norms_[s * padded],
          &scales_[s * padded]};
}

Job::Job(const Path& path, const Codebook& codebook, const float* x, const Shape& shape)
    : path_(path), codebook_(codebook), x_(x), batch_(codebook.output_shape(shape)[0]),
      height_(shape[2]), width_(shape[3]) {
  const size_t grid = codebook.grid;
  pieces_.reserve(grid * grid);
  for (size_t region = 0; batch_ > 0 && region < grid * grid; ++region) {
    const size_t i = region / grid, j = region % grid;
    const size_t top = i * height_ / grid, left = j * width_ / grid;
    const size_t columns = (j + 1) * width_ / grid - left;
    const size_t positions = ((i + 1) * height_ / grid - top) * columns;
    for (size_t first = 0; first < positions; first += kPiecePositions)
      pieces_.push_back({region, top * width_ + left, columns, positions, first,
                         std::min(kPiecePositions, positions - first)});
  }
  sums_.resize(pieces() * codebook.codewords);
}

bool Job::worth_sharing() const {
  const size_t work = batch_ * height_ * width_ * codebook_.codewords * codebook_.channels;
  return pieces() > 1 && work >= kSharedFrom;
}

void Job::run_piece(size_t index) {
  const Piece& piece = pieces_[index % pieces_.size()];
  const size_t plane = height_ * width_, image = plane * codebook_.channels;
  const Span span{x_ + index / pieces_.size() * image + piece.corner,
                  x_ + batch_ * image,
                  plane,
                  width_,
                  piece.columns,
                  piece.first,
                  piece.count};
  const size_t floats = whole_panels(codebook_.codewords) * (kTileStride + kWidestVector);
  thread_local std::vector<float> scratch;
  if (scratch.size() < floats + kWidestVector) scratch.resize(floats + kWidestVector);
  void* aligned = scratch.data();
  size_t room = scratch.size() * sizeof(float);
  std::align(64, floats * sizeof(float), aligned, room);
  path_.add_votes(codebook_.region(piece.region), span, static_cast<float*>(aligned),
                  &sums_[index * codebook_.codewords]);
}

void Job::write(float* histograms) {
  const size_t codewords = codebook_.codewords;
  double* total = nullptr;  // a region's first piece gathers the others
  for (size_t index = 0; index < pieces(); ++index) {
    const Piece& piece = pieces_[index % pieces_.size()];
    double* sums = &sums_[index * codewords];
    if (piece.first == 0)
      total = sums;
    else
      for (size_t k = 0; k < codewords; ++k) total[k] += sums[k];
    if (piece.first + piece.count < piece.positions) continue;
    const double share = 1.0 / piece.positions;
    for (size_t k = 0; k < codewords; ++k) *histograms++ = static_cast<float>(total[k] * share);
  }
}

void add_exact_vote(const RegionCodebook& book, const float* position, size_t plane,
                    const float* rough, size_t stride, double* sums) {
  constexpr double kNoVote = -std::numeric_limits<double>::infinity();
  thread_local std::vector<double> scratch;
  scratch.resize(book.channels + book.codewords);
  double *x = scratch.data(), *values = x + book.channels;
  for (size_t d = 0; d < book.channels; ++d) x[d] = position[d * plane];
  double top = kNoVote;
  for (size_t k = 0; k < book.codewords; ++k) {
    values[k] = kNoVote;
    if (rough && rough[k * stride] < 1e-9f) continue;
    const float* row = book.original + k * book.channels;
    const auto square = [=](size_t d) { return (x[d] - row[d]) * (x[d] - row[d]); };
    values[k] = -std::sqrt(sum_of(book.channels, square)) / book.sigma[k];
    top = std::max(top, values[k]);
  }
  double total = 0;
  for (size_t k = 0; k < book.codewords; ++k) total += values[k] = std::exp(values[k] - top);
  for (size_t k = 0; k < book.codewords; ++k) sums[k] += values[k] / total;
}

}  // namespace cbof
