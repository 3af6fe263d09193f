"""Where training runs: the device and precision, and this process's place under `torchrun`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, distributed, nn

from cbof.runtime.errors import CbofError

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Cluster:
    device: torch.device = _CPU
    precision: str = "float32"  # or bfloat16, or auto until `suited_to` settles it
    rank: int = 0
    processes: int = 1

    @classmethod
    def join(cls, device: str = "auto", precision: str = "auto") -> "Cluster":
        """Alone, or with the others that `torchrun` started."""
        on_gpu = torch.cuda.is_available() if device == "auto" else device == "cuda"
        index = int(os.environ.get("LOCAL_RANK", 0))
        if on_gpu and index >= torch.cuda.device_count():
            raise CbofError(f"PyTorch sees no CUDA GPU number {index}: use --device cpu")
        place = torch.device("cuda", index) if on_gpu else _CPU
        if on_gpu:
            torch.cuda.set_device(place)
        if precision == "auto" and not _has_bfloat16(place):
            precision = "float32"
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls(place, precision)
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if on_gpu else "gloo")
        return cls(place, precision, distributed.get_rank(), distributed.get_world_size())

    def suited_to(self, network: nn.Module) -> "Cluster":
        """On a CPU, depthwise convolutions learn at half the speed in bfloat16."""
        if self.precision != "auto":
            return self
        depthwise = any(isinstance(x, nn.Conv2d) and x.groups > 1 for x in network.modules())
        return replace(
            self, precision="float32" if depthwise and self.device == _CPU else "bfloat16"
        )

    def leave(self) -> None:
        if self.processes > 1:
            distributed.barrier()
            distributed.destroy_process_group()

    @property
    def leads(self) -> bool:
        """The leader alone validates, writes and speaks."""
        return self.rank == 0

    def __str__(self) -> str:
        many = f", {self.processes} processes" if self.processes > 1 else ""
        return f"{self.device.type}, {self.precision}{many}"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.precision != "float32")

    def parallel(self, network: nn.Module) -> nn.Module:
        if self.processes == 1:
            return network
        # Buffers go through `average` instead, so that a checkpoint holds every process's state.
        return nn.parallel.DistributedDataParallel(network, broadcast_buffers=False)

    def average(self, tensors: list[Tensor]) -> None:
        if self.processes > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.processes
            distributed.all_reduce(flat)
            for tensor, part in zip(
                tensors, torch.split(flat, [x.numel() for x in tensors]), strict=True
            ):
                tensor.copy_(part.view(tensor.shape))

    def follow_the_leader(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors if self.processes > 1 else ():
            copy = tensor.to(self.device).contiguous()
            distributed.broadcast(copy, 0)
            tensor.copy_(copy)


def _has_bfloat16(device: torch.device) -> bool:
    """Natively: where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())
