#include <cstdlib>
#include <stdexcept>

#include "bof_histogram.h"

namespace cbof {

std::vector<const Path*> available_paths() {
  std::vector<const Path*> paths;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) paths.push_back(&kAvx512);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) paths.push_back(&kAvx2);
#elif defined(__aarch64__)
  paths.push_back(&kNeon);
#endif
  paths.push_back(&kPortable);
  return paths;
}

const Path& chosen_path() {
  const char* forced = std::getenv("CBOF_KERNEL");
  std::string names;
  for (const Path* path : available_paths()) {
    if (!forced || !*forced || std::string(forced) == path->name) return *path;
    names += std::string(" ") + path->name;
  }
  throw std::invalid_argument("CBOF_KERNEL is '" + std::string(forced) + "', but this CPU runs:" + names);
}

}  // namespace cbof
