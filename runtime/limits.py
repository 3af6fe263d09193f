"""The sizes past which input is refused."""

MAX_FRAME_SIDE = 16_384  # pixels; a 200-megapixel photo fits
MAX_FACES = 1_000
MAX_THREADS = 256
