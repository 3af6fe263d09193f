// ai.cbof::BoFHistogram as an onnxruntime custom op, and the library's exported functions.
#include <atomic>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>

#include "bof_histogram.h"
#include "ort_api.h"

namespace cbof {
namespace {

std::atomic<const ort::Api*> loaded_api;
const ort::Api& api() { return *loaded_api; }

void check(ort::Status* status) {
  if (status) throw status;
}

// No exception may cross the C interface.
template <class Action>
ort::Status* as_status(Action action) {
  try {
    action();
    return nullptr;
  } catch (ort::Status* status) {
    return status;
  } catch (const std::exception& error) {
    return api().CreateStatus(ort::kInvalidArgument, error.what());
  }
}

float* data_of(const ort::Value* value) {
  void* data;
  check(api().GetTensorMutableData(value, &data));
  return static_cast<float*>(data);
}

Shape shape_of(const ort::Value* value) {
  ort::ShapeInfo* info;
  check(api().GetTensorTypeAndShape(value, &info));
  const auto release = [](ort::ShapeInfo* held) { api().ReleaseTensorTypeAndShapeInfo(held); };
  const std::unique_ptr<ort::ShapeInfo, decltype(release)> owner(info, release);
  size_t rank;
  check(api().GetDimensionsCount(info, &rank));
  Shape shape(rank);
  check(api().GetDimensions(info, shape.data(), rank));
  return shape;
}

class Kernel {
 public:
  explicit Kernel(const ort::KernelInfo* info) : path_(chosen_path()) {
    check(api().KernelInfoGetAttribute_int64(info, "grid", &grid_));
    const ort::Value *codebook = constant(info, 1), *sigma = constant(info, 2);
    if (codebook && sigma) prepared_ = prepare(codebook, sigma);
  }

  void compute(ort::Context* context) const {
    if (prepared_) return run(context, *prepared_);
    run(context, prepare(input(context, 1), input(context, 2)));
  }

 private:
  static const ort::Value* constant(const ort::KernelInfo* info, size_t index) {
    int is_constant = 0;
    const ort::Value* value = nullptr;
    check(api().KernelInfoGetConstantInput_tensor(info, index, &is_constant, &value));
    return is_constant ? value : nullptr;
  }

  static const ort::Value* input(ort::Context* context, size_t index) {
    const ort::Value* value = nullptr;
    check(api().KernelContext_GetInput(context, index, &value));
    if (!value) throw std::invalid_argument("BoFHistogram: needs X, codebook and sigma");
    return value;
  }

  Codebook prepare(const ort::Value* codebook, const ort::Value* sigma) const {
    return {data_of(codebook), shape_of(codebook), data_of(sigma), shape_of(sigma), grid_};
  }

  void run(ort::Context* context, const Codebook& codebook) const {
    const ort::Value* x = input(context, 0);
    const Shape x_shape = shape_of(x), shape = codebook.output_shape(x_shape);
    ort::Value* output;
    check(api().KernelContext_GetOutput(context, 0, shape.data(), shape.size(), &output));
    Job job(path_, codebook, data_of(x), x_shape);
    if (job.worth_sharing())
      share(context, job);
    else
      for (size_t piece = 0; piece < job.pieces(); ++piece) job.run_piece(piece);
    job.write(data_of(output));
  }

  static void share(ort::Context* context, Job& job) {
    struct Shared {
      Job& job;
      std::atomic<bool> out_of_memory{false};
    } shared{job};
    void (*run_piece)(void*, size_t) = [](void* data, size_t piece) {
      try {
        static_cast<Shared*>(data)->job.run_piece(piece);
      } catch (const std::bad_alloc&) {
        static_cast<Shared*>(data)->out_of_memory = true;
      }
    };
    check(api().KernelContext_ParallelFor(context, run_piece, job.pieces(), 0, &shared));
    if (shared.out_of_memory) throw std::bad_alloc();
  }

  const Path& path_;
  int64_t grid_ = 0;
  std::optional<Codebook> prepared_;  // when the weights are constants of the graph
};

ort::CustomOp describe_op() {
  using Op = const ort::CustomOp*;
  ort::CustomOp op{};
  op.version = ort::kApiVersion;
  op.GetName = [](Op) { return "BoFHistogram"; };
  op.GetExecutionProviderType = [](Op) { return "CPUExecutionProvider"; };
  op.GetInputTypeCount = [](Op) -> size_t { return 3; };
  op.GetOutputTypeCount = [](Op) -> size_t { return 1; };
  op.GetInputType = op.GetOutputType = [](Op, size_t) { return ort::kFloatTensor; };
  // Zero is "required" for the first two, and "default" for the third.
  op.GetInputCharacteristic = op.GetOutputCharacteristic = op.GetInputMemoryType = [](Op, size_t) { return 0; };
  op.GetStartVersion = op.GetEndVersion = [](Op) { return 1; };
  op.CreateKernelV2 = [](Op, const ort::Api*, const ort::KernelInfo* info, void** kernel) {
    return as_status([&] { *kernel = new Kernel(info); });
  };
  op.KernelComputeV2 = [](void* kernel, ort::Context* context) {
    return as_status([&] { static_cast<Kernel*>(kernel)->compute(context); });
  };
  op.KernelDestroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  return op;
}

// One domain serves every session, and must outlive them all.
ort::Domain* domain() {
  static const ort::CustomOp op = describe_op();
  static ort::Domain* const shared = [] {
    ort::Domain* made;
    check(api().CreateCustomOpDomain("ai.cbof", &made));
    check(api().CustomOpDomain_Add(made, &op));
    return made;
  }();
  return shared;
}

}  // namespace
}  // namespace cbof

#define CBOF_EXPORT extern "C" __attribute__((visibility("default")))

CBOF_EXPORT cbof::ort::Status* RegisterCustomOps(cbof::ort::SessionOptions* options,
                                                 const cbof::ort::ApiBase* base) {
  using namespace cbof;
  loaded_api = base->GetApi(ort::kApiVersion);
  if (!loaded_api)
    return base->GetApi(1)->CreateStatus(ort::kInvalidArgument, "cbof needs onnxruntime 1.17 or later");
  return as_status([&] { check(api().AddCustomOpDomain(options, domain())); });
}

// The name of the index-th path that this CPU runs, quickest first; null past the last.
CBOF_EXPORT const char* cbof_path_name(size_t index) {
  const auto paths = cbof::available_paths();
  return index < paths.size() ? paths[index]->name : nullptr;
}

CBOF_EXPORT double cbof_multiply_adds(size_t path_index, size_t rounds) {
  const auto paths = cbof::available_paths();
  return path_index < paths.size() ? paths[path_index]->multiply_adds(rounds) : 0;
}
