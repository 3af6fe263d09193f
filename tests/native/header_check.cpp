// Compiles only if ort_api.h agrees with onnxruntime's header. Prints how many entries it checked.
#include <onnxruntime_c_api.h>

#include <cstdio>

#include "ort_api.h"

template <class Result, class... Parameters>
constexpr size_t arity(Result (*)(Parameters...)) {
  return sizeof...(Parameters);
}

#define CHECK_ENTRY(slot, Result, name, ...)                                                    \
  static_assert(offsetof(OrtApi, name) == slot * sizeof(void*), #name);                         \
  static_assert(arity(decltype(OrtApi::name){}) == arity((Result(*)(__VA_ARGS__)){}), #name); \
  ++checked;
#define CHECK_FIELD(name) static_assert(offsetof(OrtCustomOp, name) == offsetof(CustomOp, name), #name)

int main() {
  using namespace cbof::ort;
  int checked = 0;
  CBOF_ORT_ENTRIES(CHECK_ENTRY)
  CHECK_FIELD(GetName);
  CHECK_FIELD(GetExecutionProviderType);
  CHECK_FIELD(GetInputType);
  CHECK_FIELD(GetInputTypeCount);
  CHECK_FIELD(GetOutputType);
  CHECK_FIELD(GetOutputTypeCount);
  CHECK_FIELD(KernelDestroy);
  CHECK_FIELD(GetInputCharacteristic);
  CHECK_FIELD(GetOutputCharacteristic);
  CHECK_FIELD(GetInputMemoryType);
  CHECK_FIELD(CreateKernelV2);
  CHECK_FIELD(KernelComputeV2);
  CHECK_FIELD(InferOutputShapeFn);
  CHECK_FIELD(GetStartVersion);
  CHECK_FIELD(GetEndVersion);
  static_assert(offsetof(OrtApiBase, GetApi) == offsetof(ApiBase, GetApi));
  static_assert(kInvalidArgument == ORT_INVALID_ARGUMENT);
  static_assert(kFloatTensor == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  static_assert(INPUT_OUTPUT_REQUIRED == 0 && OrtMemTypeDefault == 0);
  std::printf("%d\n", checked);
}
