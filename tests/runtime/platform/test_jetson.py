"""A Jetson's files, laid out as NVIDIA documents them."""

import os
from importlib import metadata
from itertools import count

import pytest
from packaging.requirements import Requirement

from cbof.benchmarks.support.energy import millijoules
from cbof.runtime.platform import jetson


@pytest.fixture
def device(tmp_path, monkeypatch):
    monkeypatch.setattr(jetson, "ROOT", tmp_path)

    def write(folder, **files):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / folder / name).write_text(f"{content}\n")

    return write


def rails(device, monitor, **milliamperes):
    device(folder := f"sys/class/hwmon/hwmon{monitor}", name="ina3221")
    for channel, (label, current) in enumerate(milliamperes.items(), 1):
        device(
            folder,
            **{
                f"in{channel}_label": label,
                f"in{channel}_input": 5000,
                f"curr{channel}_input": current,
            },
        )


def test_elsewhere_there_is_nothing_to_say(device):
    assert (jetson.jetpack(), jetson.temperatures(), millijoules(print)) == (None, {}, None)


@pytest.mark.parametrize(
    ("release", "words"),
    [
        ("R36 (release), REVISION: 4.3", "6.1 or 6.2, Jetson Linux 36.4.3"),
        ("R35 (release), REVISION: 4.1", "flash JetPack 6.1"),
    ],
)
def test_jetpack(device, release, words):
    device("etc", nv_tegra_release=f"# {release}, GCID: 1, BOARD: generic, EABI: aarch64")
    assert words in jetson.jetpack()


def test_offline_zones_are_left_out(device):
    device("sys/class/thermal/thermal_zone0", type="cpu-thermal", temp=48500)
    device("sys/class/thermal/thermal_zone1", type="cv0-thermal", temp=-256000)
    device("sys/class/thermal/thermal_zone2", type="cv1-thermal")
    assert jetson.temperatures() == {"cpu-thermal": 48.5}


def test_power_mode(tmp_path, monkeypatch):
    (tool := tmp_path / "nvpmodel").write_text("#!/bin/sh\necho 'NV Power Mode: 15W'\necho 0\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert jetson.power_mode() == "15W"


def test_energy_counts_no_rail_twice(device):
    rails(device, 1, VDD_IN=2000, VDD_CPU_GPU_CV=600, VDD_SOC=400)
    calls, now = count(1), [0.0]

    def frame():
        now[0] = next(calls) * 0.004

    assert millijoules(frame, lambda: now[0]) == pytest.approx(10 * 4)


def test_thors_board_power(device):
    rails(device, 1, VDD_GPU=1000)
    device("sys/class/hwmon/hwmon2", name="ina238", in1_input=20_000, curr1_input=1500)
    assert jetson.watts(jetson.power_rails()) == pytest.approx(30)


def test_without_an_input_rail_the_parts_are_added(device):
    rails(device, 1, VDD_GPU_SOC=1000, VDD_CPU_CV=400, VIN_SYS_5V0=600)
    rails(device, 2, NC=7, VDDQ_VDD2_1V8AO=100)
    assert jetson.watts(jetson.power_rails()) == pytest.approx(10)


@pytest.mark.parametrize("release", ["5.15.148-tegra", "6.8.0-45-generic"])
def test_installing_on_a_jetson_keeps_jetpacks_packages(release):
    environment = {"platform_release": release, "extra": "tensorrt"}
    wanted = [
        r
        for r in map(Requirement, metadata.requires("cbof"))
        if not r.marker or r.marker.evaluate(environment)
    ]
    from_pip = {r.name for r in wanted} & {"opencv-python-headless", "tensorrt"}
    takes_numpy_2 = all("2.0" in r.specifier for r in wanted if r.name == "numpy")
    assert (len(from_pip), takes_numpy_2) == ((0, False) if "tegra" in release else (2, True))
