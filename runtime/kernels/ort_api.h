// The part of onnxruntime's C interface that the op uses.
//
// onnxruntime's wheel ships no header. Its table of functions is append-only, so an entry's slot
// never changes; a test compares these slots and layouts with the real header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cbof::ort {

constexpr uint32_t kApiVersion = 17;  // the first with KernelContext_ParallelFor
constexpr int kInvalidArgument = 2, kFloatTensor = 1;

struct Status {};  // opaque too, but only a pointer to a complete type can be thrown
struct SessionOptions;
struct Domain;
struct KernelInfo;
struct Context;
struct Value;
struct ShapeInfo;
struct Api;

struct ApiBase {
  const Api* (*GetApi)(uint32_t version);
  const char* (*GetVersionString)();
};

struct CustomOp {
  uint32_t version;
  void* CreateKernel;
  const char* (*GetName)(const CustomOp*);
  const char* (*GetExecutionProviderType)(const CustomOp*);
  int (*GetInputType)(const CustomOp*, size_t);
  size_t (*GetInputTypeCount)(const CustomOp*);
  int (*GetOutputType)(const CustomOp*, size_t);
  size_t (*GetOutputTypeCount)(const CustomOp*);
  void* KernelCompute;
  void (*KernelDestroy)(void*);
  int (*GetInputCharacteristic)(const CustomOp*, size_t);
  int (*GetOutputCharacteristic)(const CustomOp*, size_t);
  int (*GetInputMemoryType)(const CustomOp*, size_t);
  void* variadic_entries[4];
  Status* (*CreateKernelV2)(const CustomOp*, const Api*, const KernelInfo*, void**);
  Status* (*KernelComputeV2)(void*, Context*);
  void* InferOutputShapeFn;
  int (*GetStartVersion)(const CustomOp*);
  int (*GetEndVersion)(const CustomOp*);
};

// ENTRY(slot, result, name, parameters...)
#define CBOF_ORT_ENTRIES(ENTRY)                                                                   \
  ENTRY(0, Status*, CreateStatus, int, const char*)                                               \
  ENTRY(26, Status*, CreateCustomOpDomain, const char*, Domain**)                                 \
  ENTRY(27, Status*, CustomOpDomain_Add, Domain*, const CustomOp*)                                \
  ENTRY(28, Status*, AddCustomOpDomain, SessionOptions*, Domain*)                                 \
  ENTRY(51, Status*, GetTensorMutableData, const Value*, void**)                                  \
  ENTRY(61, Status*, GetDimensionsCount, const ShapeInfo*, size_t*)                               \
  ENTRY(62, Status*, GetDimensions, const ShapeInfo*, int64_t*, size_t)                           \
  ENTRY(65, Status*, GetTensorTypeAndShape, const Value*, ShapeInfo**)                            \
  ENTRY(86, Status*, KernelInfoGetAttribute_int64, const KernelInfo*, const char*, int64_t*)      \
  ENTRY(90, Status*, KernelContext_GetInput, const Context*, size_t, const Value**)               \
  ENTRY(91, Status*, KernelContext_GetOutput, Context*, size_t, const int64_t*, size_t, Value**)  \
  ENTRY(99, void, ReleaseTensorTypeAndShapeInfo, ShapeInfo*)                                      \
  ENTRY(249, Status*, KernelInfoGetConstantInput_tensor, const KernelInfo*, size_t, int*,         \
        const Value**)                                                                            \
  ENTRY(274, Status*, KernelContext_ParallelFor, const Context*, void (*)(void*, size_t), size_t, \
        size_t, void*)

struct Api {
#define CBOF_ORT_METHOD(slot, Result, name, ...)                              \
  template <class... Arguments>                                               \
  Result name(Arguments... arguments) const {                                 \
    return reinterpret_cast<Result (*)(__VA_ARGS__)>(slots[slot])(arguments...); \
  }
  CBOF_ORT_ENTRIES(CBOF_ORT_METHOD)
#undef CBOF_ORT_METHOD

  void (*slots[275])();
};

}  // namespace cbof::ort
