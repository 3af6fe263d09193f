"""Reading photos, and checking frames."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cbof.runtime.errors import CbofError
from cbof.runtime.files import PathLike, existing_file
from cbof.runtime.limits import MAX_FRAME_SIDE

Image = NDArray[Any]  # uint8: H x W x 3 in BGR order, or H x W grey
Floats = NDArray[np.float32]
_BYTES = np.dtype(np.uint8)


def read_photo(path: PathLike) -> Image:
    """Decode a photo to upright 8-bit BGR."""
    encoded = np.fromfile(existing_file(path, "photo"), np.uint8)
    try:
        image = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise CbofError(
                f"photo {path} is past the limit of {MAX_FRAME_SIDE} px a side"
            ) from error
        image = None
    if image is None or _is_cut_off_jpeg(encoded.tobytes()):
        raise CbofError(f"photo {path} is damaged or is not an image")
    check_size(image.shape[1], image.shape[0], f"photo {path}")
    return image


def _is_cut_off_jpeg(content: bytes) -> bool:
    """JetPack's OpenCV would fill the missing rows with grey, and say nothing."""
    if not content.startswith(b"\xff\xd8"):
        return False
    at = 2  # then past the metadata, whose thumbnail has an end of its own
    while b"\xff\xe0" <= content[at : at + 2] < b"\xff\xff":
        at += 2 + int.from_bytes(content[at + 2 : at + 4], "big")
    return content.find(b"\xff\xd9", at) < 0


def check_size(width: int, height: int, name: str) -> None:
    if max(width, height) > MAX_FRAME_SIDE:
        raise CbofError(
            f"{name} is {width} x {height}, past the limit of {MAX_FRAME_SIDE} px a side"
        )


def as_frame(frame: object) -> Image:
    """A grey, BGR or BGRA array of 8 or 16 bits, as a contiguous 8-bit grey or BGR one."""
    if not isinstance(frame, np.ndarray):
        raise CbofError(f"a frame must be a numpy array, not {type(frame).__name__}")
    if frame.ndim == 3 and frame.dtype == _BYTES and frame.flags.c_contiguous:
        height, width, channels = frame.shape  # nearly every frame is ready as it is
        if channels == 3 and 0 < height <= MAX_FRAME_SIDE and 0 < width <= MAX_FRAME_SIDE:
            return frame
    if frame.shape[2:] not in ((), (1,), (3,), (4,)) or frame.ndim < 2 or frame.size == 0:
        raise CbofError(f"a frame must be H x W, H x W x 3 or H x W x 4, not {frame.shape}")
    check_size(frame.shape[1], frame.shape[0], "the frame")
    if frame.dtype not in (np.uint8, np.uint16):
        raise CbofError(f"a frame must be uint8 or uint16, not {frame.dtype}")
    # OpenCV would copy a strided view anew for every crop.
    image = np.ascontiguousarray(frame >> 8 if frame.dtype == np.uint16 else frame, np.uint8)
    if image.shape[2:] == (4,):
        return cv2.cvtColor(image, cv2.COLOR_BGRA2BGR)
    return image[:, :, 0] if image.shape[2:] == (1,) else image


def to_grey(image: Image) -> Image:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def to_colour(image: Image) -> Image:
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
