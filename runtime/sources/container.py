"""Telling whether a video file is shorter than it says it is.

A frame count cannot tell: trimmed, variable-rate and long-audio files all overstate theirs.
"""

from pathlib import Path
from typing import BinaryIO

_MATROSKA = b"\x1a\x45\xdf\xa3"


def is_cut_off(path: Path) -> bool:
    """For MP4, MOV, AVI, MKV and WebM. Other containers do not state their length."""
    if not path.is_file():
        return False
    size = path.stat().st_size
    with path.open("rb") as file:
        magic = file.read(8)
        if magic[4:] in (b"ftyp", b"moov", b"mdat", b"wide"):
            part_length = _mp4_box
        elif magic[:4] == b"RIFF":
            part_length = _riff_chunk
        elif magic[:4] == _MATROSKA:
            part_length = _ebml_element
        else:
            return False
        end = 0
        while end + 8 <= size:
            file.seek(end)
            if (length := part_length(file)) < 8:  # open-ended, or a maker's own trailer
                return False
            end += length
    return end > size


def _mp4_box(file: BinaryIO) -> int:
    length, kind = int.from_bytes(file.read(4), "big"), file.read(4)
    if not kind.isalnum():
        return 0
    return int.from_bytes(file.read(8), "big") if length == 1 else length


def _riff_chunk(file: BinaryIO) -> int:
    return 8 + int.from_bytes(file.read(4), "little") if file.read(4) == b"RIFF" else 0


def _ebml_element(file: BinaryIO) -> int:
    if file.read(4) not in (_MATROSKA, b"\x18\x53\x80\x67"):
        return 0
    first = file.read(1)
    width = 9 - first[0].bit_length()
    all_ones = (1 << 7 * width) - 1
    length = int.from_bytes(first + file.read(width - 1), "big") & all_ones
    return 0 if length == all_ones else 4 + width + length
