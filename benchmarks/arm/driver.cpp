// driver OPS MODEL HEIGHT WIDTH...: for each size, a warm run and then one between two getppids.
#include <onnxruntime_cxx_api.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <vector>

int main(int count, char** arguments) {
  Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).RegisterCustomOpsLibrary(arguments[1]);
  Ort::Session session(environment, arguments[2], options);
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  const char *input = "image", *output = "answer";
  for (int at = 3; at + 1 < count; at += 2) {
    const int64_t shape[] = {1, 1, std::atoi(arguments[at]), std::atoi(arguments[at + 1])};
    std::vector<float> pixels(shape[2] * shape[3]);
    for (size_t index = 0; index < pixels.size(); ++index) pixels[index] = std::sin(index / 7.0f);
    const auto image = Ort::Value::CreateTensor(memory, pixels.data(), pixels.size(), shape, 4);
    for (int run = 0; run < 2; ++run) {
      session.Run({}, &input, &image, 1, &output, 1);
      getppid();
    }
  }
}
