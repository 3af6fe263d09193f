// A plugin for QEMU 7 or 8. At each getppid, it prints what has run since the last one.
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>

// Debian ships no header for these.
extern "C" {
size_t qemu_plugin_tb_n_insns(const void* block);
void* qemu_plugin_tb_get_insn(const void* block, size_t index);
const void* qemu_plugin_insn_data(const void* instruction);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, void*));
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, void (*)(unsigned, void*), int flags, void* data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void (*)(uint64_t, unsigned, int64_t));
int qemu_plugin_version = 1;
}

namespace {

constexpr int64_t kGetppid = 173;
using Counts = std::array<uint64_t, 4>;  // all, sdot, udot, and vector fmla
Counts total;

size_t kind_of(uint32_t word) {
  if ((word & 0x9fe0fc00) == 0x0e809400 || (word & 0x9fc0f400) == 0x0f80e000) return 1 + (word >> 29 & 1);
  return (word & 0xbfa0fc00) == 0x0e20cc00 || (word & 0xbf80f400) == 0x0f801000 ? 3 : 0;
}

void add(unsigned, void* counts) {
  for (size_t kind = 0; kind < total.size(); ++kind) total[kind] += (*static_cast<Counts*>(counts))[kind];
}

void translate(uint64_t, void* block) {
  Counts& counts = *new Counts{qemu_plugin_tb_n_insns(block)};  // lives as long as the block
  for (size_t index = 0; index < counts[0]; ++index) {
    uint32_t word;
    std::memcpy(&word, qemu_plugin_insn_data(qemu_plugin_tb_get_insn(block, index)), sizeof word);
    if (const size_t kind = kind_of(word)) ++counts[kind];
  }
  qemu_plugin_register_vcpu_tb_exec_cb(block, add, 0, &counts);
}

void report(uint64_t, unsigned, int64_t call) {
  if (call != kGetppid) return;
  std::printf("%lu %lu %lu %lu\n", total[0], total[1], total[2], total[3]);
  std::fflush(stdout);
  total = {};
}

}  // namespace

extern "C" int qemu_plugin_install(uint64_t id, const void*, int, char**) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
  qemu_plugin_register_vcpu_syscall_cb(id, report);
  return 0;
}
