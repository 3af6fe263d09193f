"""A snowman with a rig, a red nose and a green left ear, as a binary glTF file."""

import json
import struct

import meshoptimizer
import numpy as np

# In metres, with y up, facing +z: each bone's parent and pivot.
RIG = {
    "Hips": (None, (0, 0.95, 0)),
    "Spine": ("Hips", (0, 1.1, 0)),
    "Spine2": ("Spine", (0, 1.3, 0)),
    "Neck": ("Spine2", (0, 1.48, 0)),
    "Head": ("Neck", (0, 1.56, 0)),
}
for side, x in (("Left", 1), ("Right", -1)):
    RIG |= {
        f"{side}Shoulder": ("Spine2", (0.05 * x, 1.42, 0)),
        f"{side}Arm": (f"{side}Shoulder", (0.18 * x, 1.42, 0)),
        f"{side}ForeArm": (f"{side}Arm", (0.45 * x, 1.42, 0)),
        f"{side}Hand": (f"{side}ForeArm", (0.7 * x, 1.42, 0)),
        f"{side}UpLeg": ("Hips", (0.1 * x, 0.9, 0)),
        f"{side}Leg": (f"{side}UpLeg", (0.1 * x, 0.5, 0)),
        f"{side}Foot": (f"{side}Leg", (0.1 * x, 0.08, 0)),
    }
COLOURS = {"skin": (0.5, 0.45, 0.4, 1), "nose": (1, 0, 0, 1), "ear": (0, 1, 0, 1)}
BALLS = [  # bone, material, centre, radii
    ("Head", "skin", (0, 1.66, 0), (0.08, 0.115, 0.1)),
    ("Head", "skin", (0, 1.57, 0.06), (0.03, 0.025, 0.03)),
    ("Head", "nose", (0, 1.66, 0.1), (0.008,) * 3),
    ("Head", "ear", (0.08, 1.66, 0), (0.008,) * 3),
    ("Spine2", "skin", (0, 1.2, 0), (0.2, 0.3, 0.12)),
    *(
        (f"{side}Arm", "skin", (0.4 * x, 1.42, 0), (0.25, 0.04, 0.04))
        for side, x in (("Left", 1), ("Right", -1))
    ),
    ("Hips", "skin", (0, 0.5, 0), (0.15, 0.5, 0.1)),
]


def sphere(rows=13, columns=25):
    polar, around = np.meshgrid(
        np.linspace(0, np.pi, rows), np.linspace(0, 2 * np.pi, columns), indexing="ij"
    )
    points = np.stack(
        [np.sin(polar) * np.sin(around), np.cos(polar), np.sin(polar) * np.cos(around)], -1
    )
    corners = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return points.reshape(-1, 3), (
        corners + np.array([0, columns, 1, 1, columns, columns + 1])
    ).ravel()


def write_avatar(path, *, rigged=True, without=(), prefix="", compressed=False):
    binary, views, accessors = bytearray(), [], []

    def accessor(values, kind, component):
        view, content = {"buffer": 0, "byteOffset": len(binary)}, values.tobytes()
        if compressed and kind == "VEC3":
            content = meshoptimizer.encode_vertex_buffer(values, len(values), 12)
            packed = {"mode": "ATTRIBUTES", "byteStride": 12, "count": len(values)}
            packed |= view | {"byteLength": len(content)}
            view = {"buffer": 1, "extensions": {"EXT_meshopt_compression": packed}}
        views.append(view | {"byteLength": values.nbytes})
        binary.extend(content + bytes(-len(content) % 4))
        metadata = {"type": kind, "componentType": component, "count": len(values)}
        accessors.append(metadata | {"bufferView": len(views) - 1})
        return len(accessors) - 1

    names, (unit, corners), primitives = list(RIG), sphere(), []
    for bone, material, centre, radii in BALLS:
        attributes = {
            "POSITION": accessor(np.float32(unit * radii + centre), "VEC3", 5126),
            "NORMAL": accessor(np.float32(unit), "VEC3", 5126),
            "JOINTS_0": accessor(
                np.uint8([[names.index(bone), 0, 0, 0]] * len(unit)), "VEC4", 5121
            ),
            "WEIGHTS_0": accessor(np.float32([[1, 0, 0, 0]] * len(unit)), "VEC4", 5126),
        }
        indices = accessor(np.uint16(corners), "SCALAR", 5123)
        primitives.append(
            {
                "attributes": attributes,
                "indices": indices,
                "material": list(COLOURS).index(material),
            }
        )
    unbind = np.tile(np.eye(4, dtype=np.float32), (len(RIG), 1, 1))
    unbind[:, 3, :3] = [np.negative(pivot) for _, pivot in RIG.values()]
    nodes = [
        {
            "name": "unnamed" if name in without else prefix + name,
            "translation": np.subtract(pivot, RIG[parent][1] if parent else 0).tolist(),
            "children": [index for index, x in enumerate(RIG.values()) if x[0] == name],
        }
        for name, (parent, pivot) in RIG.items()
    ]
    metadata = {
        "nodes": [*nodes, {"mesh": 0, **({"skin": 0} if rigged else {})}],
        "meshes": [{"primitives": primitives}],
        "skins": [
            {"joints": list(range(len(RIG))), "inverseBindMatrices": accessor(unbind, "MAT4", 5126)}
        ],
        "materials": [{"pbrMetallicRoughness": {"baseColorFactor": x}} for x in COLOURS.values()],
        "accessors": accessors,
        "bufferViews": views,
    }
    text = json.dumps(metadata).encode()
    text += b" " * (-len(text) % 4)
    chunks = (
        struct.pack("<I4s", len(text), b"JSON")
        + text
        + struct.pack("<I4s", len(binary), b"BIN")
        + binary
    )
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
    return path
