"""Small photo sets whose classes anyone could tell apart."""

import cv2
import numpy as np

SHAPES = ("disc", "ring", "stripes")


def drawing(shape, seed, size=(56, 44)):
    random = np.random.default_rng(seed)
    image = random.integers(0, 70, (size[1], size[0], 3), np.uint8)
    colour = random.integers(150, 255, 3).tolist()
    centre = (
        size[0] // 2 + int(random.integers(-5, 6)),
        size[1] // 2 + int(random.integers(-4, 5)),
    )
    if shape == "stripes":
        image[:, int(random.integers(6)) :: 8] = colour
    else:
        cv2.circle(image, centre, min(size) // 3, colour, -1 if shape == "disc" else 2)
    return image


def write_classes(folder, count=20, first_seed=0):
    for shape in SHAPES:
        (folder / shape).mkdir(parents=True)
        for seed in range(first_seed, first_seed + count):
            cv2.imwrite(str(folder / shape / f"{seed}.png"), drawing(shape, seed))
    return folder
