// Just enough of CUDA to run a kernel's own source on CPU threads, a block at a time.
#pragma once

#include <math.h>
#include <pthread.h>

#include <thread>
#include <vector>

#define __global__
#define __device__
#define __launch_bounds__(threads)
#define __shared__ static

using __half = _Float16;
inline float __half2float(__half x) { return x; }

struct Index {
  unsigned x;
};
inline thread_local Index threadIdx, blockIdx;
inline pthread_barrier_t block_barrier;
inline void __syncthreads() { pthread_barrier_wait(&block_barrier); }

template <class Kernel>
void launch(unsigned blocks, unsigned threads, Kernel kernel) {
  pthread_barrier_init(&block_barrier, nullptr, threads);
  std::vector<std::thread> workers;
  for (unsigned thread = 0; thread < threads; ++thread)
    workers.emplace_back([=] {
      threadIdx.x = thread;
      for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
        kernel();
        __syncthreads();  // the next block takes over the shared memory
      }
    });
  for (auto& worker : workers) worker.join();
  pthread_barrier_destroy(&block_barrier);
}
