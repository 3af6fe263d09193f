// From a body detector's cells to bodies: each is the mean of the cells that agree on its box.
//
// In NumPy this takes half as long as the network does, nearly all of it in the calls' overhead.
#include "bodies.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <new>
#include <vector>

namespace {

enum Channel { kPerson, kRight, kDown, kLogWidth, kLogHeight, kThing, kEmbedding };
enum Answer { kScore = 4 };
constexpr float kLargestLog = 8;

struct Vote {
  float logit;
  int cell;
  float box[4];
};

struct Body {
  const Vote* best;
  float weight;
};

float iou(const float* a, const float* b) {
  const float width = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const float height = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (width <= 0 || height <= 0) return 0;
  const float shared = width * height;
  return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
}

std::vector<float> cell_logits(const Gathering& g, const float* cells, const float* own, const float* sought) {
  const int count = g.rows * g.columns;
  std::vector<float> logits(own, own + count);
  if (!sought) return logits;
  std::vector<float> dots(count), squares(count, 1e-20f);
  for (int channel = kEmbedding; channel < g.channels; ++channel) {
    const float *plane = cells + channel * count, value = sought[channel - kEmbedding];
    for (int i = 0; i < count; ++i) dots[i] += value * plane[i], squares[i] += plane[i] * plane[i];
  }
  const float offset = g.offset, gain = g.gain;
  for (int i = 0; i < count; ++i) logits[i] += offset + gain * dots[i] / std::sqrt(squares[i]);
  return logits;
}

std::vector<Vote> votes_of(const Gathering& g, const float* cells, const std::vector<float>& logits) {
  const int count = g.rows * g.columns;
  double least = g.least;
  for (const float logit : logits) least = std::max(least, logit - g.within);
  std::vector<Vote> votes;
  for (int cell = 0; cell < count; ++cell) {
    if (!(logits[cell] > least)) continue;
    const auto at = [&](Channel channel) { return cells[channel * count + cell]; };
    const auto half = [&](Channel channel) -> float {
      return g.step / 2 * std::exp(std::clamp(at(channel), -kLargestLog, kLargestLog));
    };
    const float x = g.left + (cell % g.columns + at(kRight)) * g.step, across = half(kLogWidth);
    const float y = g.top + (cell / g.columns + at(kDown)) * g.step, up = half(kLogHeight);
    float squares = 0;  // a broken backend must not give anyone a box or a look that is no number
    for (int i = 0; i < g.channels; ++i) squares += cells[i * count + cell] * cells[i * count + cell];
    if (std::isfinite(squares))
      votes.push_back({logits[cell], cell, {x - across, y - up, x + across, y + up}});
  }
  std::stable_sort(votes.begin(), votes.end(), [](const Vote& a, const Vote& b) { return a.logit > b.logit; });
  return votes;
}

}  // namespace

int cbof_bodies(const void* request, const float* cells, const float* logits, const float* sought,
                float* rows) try {
  Gathering g;
  std::memcpy(&g, request, sizeof g);
  const int count = g.rows * g.columns;
  const std::vector<Vote> votes = votes_of(g, cells, cell_logits(g, cells, logits, sought));
  std::vector<Body> bodies;
  for (const Vote& vote : votes) {
    const auto agrees = [&](const Body& body) { return iou(body.best->box, vote.box) >= g.same; };
    const int index = std::find_if(bodies.begin(), bodies.end(), agrees) - bodies.begin();
    if (index == g.most) continue;
    float* row = rows + index * g.channels;
    const float* own = cells + vote.cell;
    if (index == static_cast<int>(bodies.size())) {
      bodies.push_back({&vote, 0});
      std::fill_n(row, g.channels, 0.0f);
      row[kScore] = own[kPerson * count], row[kThing] = own[kThing * count];
    }
    const float weight = 1 / (1 + std::exp(std::min(-vote.logit, 30.0f)));
    bodies[index].weight += weight;
    for (int i = 0; i < 4; ++i) row[i] += weight * vote.box[i];
    for (int i = kEmbedding; i < g.channels; ++i) row[i] += weight * own[i * count];
    row[kScore] = std::max(row[kScore], own[kPerson * count]);
  }
  for (const Body& body : bodies) {
    float squares = 1e-30f;
    for (int i = 0; i < 4; ++i) rows[i] /= body.weight;
    for (int i = kEmbedding; i < g.channels; ++i) rows[i] /= body.weight, squares += rows[i] * rows[i];
    for (int i = kEmbedding; i < g.channels; ++i) rows[i] /= std::sqrt(squares);
    rows += g.channels;
  }
  return bodies.size();
} catch (const std::bad_alloc&) {
  return -1;
}
