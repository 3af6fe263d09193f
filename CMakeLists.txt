cmake_minimum_required(VERSION 3.18)
project(cbof LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -fno-math-errno)

set(KERNELS ${CMAKE_CURRENT_SOURCE_DIR}/runtime/kernels)
add_library(cbof_kernel OBJECT
  ${KERNELS}/bof_histogram.cpp ${KERNELS}/dispatch.cpp ${KERNELS}/portable.cpp)
target_include_directories(cbof_kernel PUBLIC ${KERNELS})

# Only these files get the wider instructions, so the library loads on any CPU of its family.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64|AMD64")
  target_sources(cbof_kernel PRIVATE ${KERNELS}/avx2.cpp ${KERNELS}/avx512.cpp)
  set_source_files_properties(${KERNELS}/avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  # GCC 12 warns about its own AVX-512 header.
  set_source_files_properties(${KERNELS}/avx512.cpp PROPERTIES
    COMPILE_OPTIONS "-mavx512f;$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(cbof_kernel PRIVATE ${KERNELS}/neon.cpp)
endif()

# Only OpenMP's hints, with no runtime. Jamming the rows' loops makes GCC 12 four times as slow.
set_source_files_properties(${KERNELS}/window.cpp PROPERTIES
  COMPILE_OPTIONS "-fopenmp-simd;$<$<CXX_COMPILER_ID:GNU>:-fno-loop-unroll-and-jam>")

add_library(cbof_ops MODULE ${KERNELS}/ort_op.cpp ${KERNELS}/window.cpp ${KERNELS}/bodies.cpp)
target_link_libraries(cbof_ops PRIVATE cbof_kernel)
set_target_properties(cbof_ops PROPERTIES SUFFIX ".so")
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # onnxruntime unloads the library with each session, but the op's domain must outlive them all.
  target_link_options(cbof_ops PRIVATE "LINKER:-z,nodelete")
endif()
install(TARGETS cbof_ops DESTINATION cbof/runtime)
