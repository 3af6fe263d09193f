"""Flower-17 and Indoor-67, whose published splits are lists beside the photos."""

from pathlib import Path

from cbof.model.data.faults import read_each
from cbof.model.data.items import Labelled
from cbof.model.data.published.matlab import read_variables
from cbof.runtime.errors import CbofError
from cbof.runtime.files import existing_file
from cbof.runtime.paths import Finder, named

_PHOTOS_PER_FLOWER = 80
# In the order of the photos' numbers.
_FLOWERS = (
    *("daffodil", "snowdrop", "lily of the valley", "bluebell", "crocus", "iris", "tiger lily"),
    *("tulip", "fritillary", "sunflower", "daisy", "colt's foot", "dandelion", "cowslip"),
    *("buttercup", "windflower", "pansy"),
)


def is_flower17(folder: Path) -> bool:
    return (folder / "datasplits.mat").is_file()


def read_flower17(folder: Path, fold: int = 1) -> list[Labelled]:
    """In the photos' order, under the official split 1, 2 or 3."""
    lists = read_variables(folder / "datasplits.mat", f"trn{fold}", f"val{fold}", f"tst{fold}")
    splits = {
        int(number): split
        for split, numbers in zip(("train", "val", "test"), lists, strict=True)
        for number in numbers.ravel()
    }

    def flower(number: int) -> Labelled:
        photo = existing_file(folder / "jpg" / f"image_{number:04}.jpg", "photo")
        return Labelled(photo, _FLOWERS[(number - 1) // _PHOTOS_PER_FLOWER], split=splits[number])

    return list(read_each(flower, sorted(splits)))


def is_indoor67(folder: Path) -> bool:
    return named(folder, "trainimages.txt") is not None


def read_indoor67(folder: Path) -> list[Labelled]:
    """The photos that the two lists name; the published protocol uses no others."""
    finder, lines = Finder(named(folder, "images") or folder), []
    for split in ("train", "test"):
        path = named(folder, f"{split}images.txt") or folder / f"{split.title()}Images.txt"
        text = existing_file(path, "list").read_text("utf-8-sig", "replace")
        lines += [(path, split, line.strip()) for line in text.splitlines() if line.strip()]

    def scene(line: tuple[Path, str, str]) -> Labelled:
        path, split, name = line
        if (photo := finder.find(name)) is None:
            raise CbofError(f"{path}: there is no photo {name!r} in {finder.folder}")
        return Labelled(photo, photo.parent.name, split=split)

    return list(read_each(scene, lines))
