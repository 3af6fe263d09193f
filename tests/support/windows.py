"""An upright window's definition in float64."""

from itertools import product

import numpy as np

from cbof.runtime.crop import samples_per_side

ROUNDING = 3  # levels, on noise; the native weights have 8 bits


def axis_weights(centre, step, outputs, size, samples=None):
    """Given its `samples`, the axis is a stretched one, and goes on beyond its ends."""
    stretched, samples = bool(samples), samples or samples_per_side(step)
    places = (
        centre - 0.5 + step / samples * (np.arange(outputs * samples) - (outputs * samples - 1) / 2)
    )
    places = places.clip(0, size - 1) if stretched else places
    tents = np.clip(1 - np.abs(places[:, None] - np.arange(size)), 0, None)
    return tents.reshape(outputs, samples, size).mean(1)


def exact_window(image, centre, step, shape):
    """C x H x W levels, grey or RGB."""
    channels, height, width = shape
    rgb = np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3)).transpose(2, 0, 1)[::-1]
    planes = rgb if channels == 3 else np.tensordot([[0.299, 0.587, 0.114]], rgb, 1)
    rows = axis_weights(centre[1], step, height, image.shape[0])
    return rows @ planes @ axis_weights(centre[0], step, width, image.shape[1]).T


def awkward_windows():
    """Image, centre, step and shape: around each band and run, and over each edge."""
    random = np.random.default_rng(0)
    for step in (0.4, 1, 2, 3.7, 5, 32, 50):
        for height, width in ((1, 1), (7, 127), (8, 129), (17, 260)):
            size = min(round(height * step), 60) + 1, min(round(width * step), 900) + 1
            for source, channels in ((1, 1), (1, 3), (3, 1), (3, 3)):
                image = random.integers(0, 256, (*size, 3) if source == 3 else size, np.uint8)
                centre = tuple(random.uniform(0.3, 0.7, 2) * size[::-1])
                yield image, centre, step, (channels, height, width)
    yield from windows_on_the_grid()


def windows_on_the_grid():
    """A pyramid's tiles: inside, over each edge, all round the image, and beside it."""
    random = np.random.default_rng(1)
    places = (3, 2, 37), (-5, -3, 37), (50, 9, 37), (-4, 0, 90), (-37, 0, 37), (0, 40, 37)
    sizes = (24, 140), (24, 140, 3), (23, 139, 3)
    for step, size, channels, (left, top, width) in product((1, 2), sizes, (1, 3), places):
        centre = (left + width / 2) * step, (top + 17 / 2) * step
        yield random.integers(0, 256, size, np.uint8), centre, step, (channels, 17, width)
