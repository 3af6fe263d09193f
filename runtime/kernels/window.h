// What `native.cut_window` calls.
#pragma once

#include <cstdint>

// One packed argument, since ctypes takes longer over a dozen than a small window does.
struct Window {
  const uint8_t* image;  // dense: grey, or BGR
  double x, y, step;     // the window's centre, and the distance between its pixels;
                         // with an infinite step, it is the whole image, stretched to fit
  double flat_contrast;  // added to the deviation, when standardising
  int32_t image_height, image_width, image_channels;
  int32_t channels, height, width;  // 1 for grey, or 3 for RGB
  int32_t samples;                  // a side, in each pixel: 1 to 4
};

// `request` holds a Window. `levels`, unless null, gets its bytes: one plane if it or the image is
// grey, or else three. `input`, unless null, gets a plane of floats for each channel: through
// that channel's 256 entries in `tables` or, with no tables, standardised. False means out of memory.
extern "C" __attribute__((visibility("default"))) bool cbof_window(const void* request, uint8_t* levels,
                                                                   float* input, const float* tables);
