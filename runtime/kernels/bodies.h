// What `native.gather_bodies` calls.
#pragma once

#include <cstdint>

// One packed argument, as a Window is.
struct Gathering {
  double left, top, step;  // the first cell's centre, and the distance between cells
  double offset, gain;     // a cell's logit is its own, plus the first, plus the second times its cosine
  double least, within;    // it votes if that is over the first, and within the second of the best
  double same;             // the IoU from which two cells' boxes are of one body
  int32_t channels, rows, columns, most;
};

// `cells` is as `body_cells` describes, and `logits` has one for each cell. Cosines are with
// `sought`, unless it is null. Returns how many rows of `channels` it wrote to `bodies`, best first:
// x0, y0, x1, y1, the person's logit, the thing's, and the embedding. -1 means out of memory.
extern "C" __attribute__((visibility("default"))) int cbof_bodies(const void* request, const float* cells,
                                                                  const float* logits, const float* sought,
                                                                  float* bodies);
