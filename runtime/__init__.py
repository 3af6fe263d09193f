"""Everything that runs on the device. Nothing here imports torch."""

from cbof.runtime.native import custom_op_library

__all__ = ["custom_op_library"]
