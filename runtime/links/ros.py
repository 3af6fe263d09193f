"""A ROS 2 node that leaves the program's own use of ROS, and its signals, alone."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from cbof.runtime.errors import CbofError, first_line

_NAME = re.compile(r"(/[A-Za-z_]\w*)+", re.ASCII)
_numbers = count()


def topic_name(text: str) -> str:
    """From what follows `ros://`."""
    name = "/" + text.strip("/")
    if not _NAME.fullmatch(name):
        raise CbofError(f"{name!r} is not a ROS name, such as ros:///camera/image_raw")
    return name


@contextmanager
def ros_imports() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise CbofError(
            f"ros:// needs ROS 2 ({first_line(error)}): source its setup.bash, and run cbof with "
            "the Python that ROS was built for"
        ) from error


class RosNode:
    def __init__(self) -> None:
        with ros_imports():
            import rclpy
            from rclpy.executors import SingleThreadedExecutor

        self._context = rclpy.Context()
        try:
            self._context.init(args=[])
            name = f"cbof_{os.getpid()}_{next(_numbers)}"
            self.node = rclpy.create_node(
                name, context=self._context, enable_rosout=False, start_parameter_services=False
            )
        except RuntimeError as error:
            raise CbofError(f"ROS 2 cannot start: {first_line(error)}") from error
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)

    def spin_once(self, seconds: float) -> None:
        self._executor.spin_once(timeout_sec=seconds)

    def close(self) -> None:
        if self._context.ok():
            self._executor.shutdown()
            self.node.destroy_node()
            self._context.shutdown()
