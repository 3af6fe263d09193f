"""The published data that the recipes start from, and the check that a folder holds it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cbof.runtime.errors import CbofError
from cbof.runtime.inference.terms import restrictions

MANIFESTS = Path(__file__).with_name("manifests.json")
_RESEARCH = "Non-commercial research only"

Manifest = dict[str, int | str]


class Source(NamedTuple):
    credit: str
    patterns: tuple[str, ...]  # of the files that are read, within its folder
    terms: str = _RESEARCH
    shares: str = ""  # the source in whose folder it lies, if it has none of its own

    @property
    def is_open(self) -> bool:
        return not restrictions(self.terms)


# boat5 and car16 are left out, so that false tracks can be counted on them.
_UAV_CLIPS = ("boat1", "building5", "car10", "truck2", "truck4")
SOURCES = {
    "valid": Source("renders of VALID (Do et al. 2023)", ("**/*.glb",), "MIT (VALID)"),
    "amc": Source("CMU motion capture", ("**/*.amc", "**/*.asf"), "free for all uses (CMU)"),
    "bvh": Source("CMU motion capture", ("**/*.bvh",), "free for all uses (CMU)"),
    "caliterra": Source(
        "OpenDroneMap's Caliterra",
        ("images/IMG_93*.jpg", "images/IMG_94[01]*.jpg"),
        "CC0 (OpenDroneMap)",
    ),
    "seneca": Source("OpenDroneMap's Seneca", ("images/*.jpg",), "CC0 (OpenDroneMap)"),
    "brighton": Source(
        "Brighton Beach (Toffanin)", ("images/*.JPG",), "BSD-2-Clause (Brighton Beach)"
    ),
    "hdri": Source("Poly Haven's panoramas", ("**/*.hdr",), "CC0 (Poly Haven)"),
    "fairface": Source(
        "FairFace (Kärkkäinen and Joo 2021)", ("**/train/*[05]0.jpg",), "CC BY 4.0 (FairFace)"
    ),
    "market": Source(
        "Market-1501 (Zheng et al. 2015)", ("**/bounding_box_*/*.jpg", "**/query/*.jpg")
    ),
    "va": Source("VA-ReID's views", ("market_image_map_direction.pkl",)),
    "lsp": Source(
        "Leeds Sports Pose Extended (Johnson and Everingham 2011)", ("joints.mat", "images/*.jpg")
    ),
    "human": Source("brianhuster's human-dataset", ("*/images/*.jpg", "*/labels/*.txt")),
    "visdrone": Source("VisDrone", ("**/images/*/*.jpg", "**/labels/*/*.txt")),
    "football": Source("football-players-detection", ("**/images/*.jpg", "**/labels/*.txt")),
    "uav": Source(
        "UAV123's scenery (Mueller et al. 2016)", tuple(f"**/{x}/**/*.jpg" for x in _UAV_CLIPS)
    ),
    "imagenet": Source("ImageNet's samples", ("*.JPEG",)),
    "yolox": Source("people model-labelled by YOLOX-nano", ("**/yolox_nano.onnx",)),
    "all-fairface": Source(
        "FairFace (Kärkkäinen and Joo 2021)",
        ("**/train/*.jpg",),
        "CC BY 4.0 (FairFace)",
        "fairface",
    ),
    "aflw": Source("AFLW (Köstinger et al. 2011)", ("labels.csv", "images/*.webp")),
    "wider": Source(
        "WIDER FACE (Yang et al. 2016)",
        ("**/WIDER_train/images/*/*.jpg", "**/wider_face_split/wider_face_train.mat"),
        "CC BY-NC-ND (WIDER FACE)",
    ),
    "cfp": Source("CFP (Sengupta et al. 2016)", ("**/Images/**/*.jpg",)),
    "scut": Source("SCUT-HEAD (Peng et al. 2018)", ("JPEGImages/*.jpg", "Annotations/*.xml")),
    "helmets": Source("parangeomkar's hard hats", ("images/*.png", "annotations/*.xml")),
    "caltech": Source("Caltech-101 (Fei-Fei et al. 2004)", ("**/101_ObjectCategories/*/*.jpg",)),
    "scene15": Source(
        "15-Scene (Lazebnik et al. 2006)", ("data/train/*/*.jpg", "data/test/*/*.jpg")
    ),
    "opentrack": Source("faces model-labelled by opentrack's network", ("opentrack.onnx",)),
    "dinov2": Source(
        "heads model-labelled through DINOv2",
        ("config.json", "model.safetensors"),
        "Apache 2.0 (DINOv2)",
    ),
}
FOLDERS = [name for name, source in SOURCES.items() if not source.shares]


class Sources:
    def __init__(self, folders: Mapping[str, Path], manifests: Path = MANIFESTS) -> None:
        self._folders = folders
        self.manifests: dict[str, Manifest] = json.loads(manifests.read_text("utf-8"))

    def files(self, name: str) -> list[Path]:
        """Exactly those of its manifest."""
        place = SOURCES[name].shares or name
        folder, wanted = self._folders.get(place), self.manifests[name]
        if folder is None or not folder.is_dir():
            raise CbofError(f"{SOURCES[name].credit} is needed: give --source {place}=FOLDER")
        files = files_of(name, folder)
        if (found := manifest_of(files)) != wanted:
            raise CbofError(
                f"{folder} is not the {name} of the manifest: it has {found['files']} files that "
                f"match {' or '.join(SOURCES[name].patterns)}, with the SHA-256 {found['sha256']}, "
                f"and not {wanted['files']} with {wanted['sha256']}"
            )
        return files


def files_of(name: str, folder: Path) -> list[Path]:
    return sorted(path for pattern in SOURCES[name].patterns for path in folder.glob(pattern))


def manifest_of(files: Sequence[Path]) -> Manifest:
    """Of the files' names and contents, wherever they lie."""
    lines = sorted(f"{hashlib.sha256(x.read_bytes()).hexdigest()} {x.name}\n" for x in files)
    return {"files": len(files), "sha256": hashlib.sha256("".join(lines).encode()).hexdigest()}
