"""The wheel: its binary, platform tag and version, and the ways to install it."""

import json
import os
import runpy
import shutil
import struct
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from airflow.providers_manager import ProvidersManager

from lakemerge_provider.hooks import LakemergeHook
from support.harness import read

PACKAGE = Path(__file__).resolve().parents[1]
CHECKOUT = PACKAGE.parents[1]
BUILD = runpy.run_path(str(PACKAGE / "hatch_build.py"))


def install_and_load(root, requirement):
    """Installs into an empty environment, and loads the samples with nothing else on PATH."""
    venv = root / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv, "install", "--quiet", "--no-deps", "--no-cache-dir", requirement]
    subprocess.run(pip, cwd=root, check=True)
    shutil.copytree(CHECKOUT / "testdata/orders", root / "in")
    said = subprocess.check_output(["lakemerge", "load", "table", "in", "--json"], cwd=root, env={"PATH": str(venv / "bin")})
    assert json.loads(said)["files"]["loaded"] == 4
    assert read(root / "table").num_rows == 10


@pytest.mark.once
def test_the_wheel_loads_outside_the_checkout(tmp_path):
    (wheel,) = (PACKAGE / ".venv/dist").glob("*.whl")
    assert not wheel.name.endswith("-any.whl")
    assert "lakemerge_provider/py.typed" in zipfile.ZipFile(wheel).namelist()
    install_and_load(tmp_path, wheel)


@pytest.mark.once
def test_pip_installs_from_a_git_url(tmp_path):
    install_and_load(tmp_path, f"git+{CHECKOUT.as_uri()}#subdirectory=integration/airflow")


def test_the_hook_finds_the_wheels_binary_without_path(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    assert LakemergeHook().run("version").check()["version"] == metadata.version("airflow-provider-lakemerge")


def test_airflow_finds_the_provider():
    info = ProvidersManager().providers["airflow-provider-lakemerge"].data
    assert info["operators"][0]["python-modules"] == ["lakemerge_provider.operators"]


def elf(machine, *segments):
    header = struct.pack("<18sH12xQ14xHH6x", b"\x7fELF\x02\x01", machine, 64, 56, len(segments))
    return header + b"".join(struct.pack("<I52x", kind) for kind in segments)


@pytest.mark.once
def test_a_wheel_takes_a_built_binary_and_its_platform(tmp_path):
    binary = tmp_path / "lakemerge-linux-arm64"
    binary.write_bytes(elf(0xB7, 1))
    env = os.environ | {"LAKEMERGE_WHEEL_BINARY": str(binary), "LAKEMERGE_VERSION": "v1.2.0"}
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=PACKAGE, env=env, check=True)
    name = "airflow_provider_lakemerge-1.2.0"
    with zipfile.ZipFile(tmp_path / f"{name}-py3-none-manylinux_2_17_aarch64.musllinux_1_1_aarch64.whl") as wheel:
        script = wheel.getinfo(f"{name}.data/scripts/lakemerge")
        assert wheel.read(script) == binary.read_bytes()
        assert script.external_attr >> 16 & 0o777 == 0o755


def test_platform_tags():
    assert BUILD["platform_tag"](elf(0x3E, 6, 1)) == "manylinux_2_17_x86_64.musllinux_1_1_x86_64"
    assert BUILD["platform_tag"](b"\xcf\xfa\xed\xfe\x0c\0\0\x01") == "macosx_12_0_arm64"
    assert BUILD["platform_tag"](b"\xcf\xfa\xed\xfe\x07\0\0\x01") == "macosx_12_0_x86_64"
    with pytest.raises(ValueError, match="C library"):
        BUILD["platform_tag"](elf(0x3E, 6, 3, 1))
    with pytest.raises(ValueError, match="not for Linux or macOS"):
        BUILD["platform_tag"](b"MZ")


@pytest.mark.parametrize(
    ("described", "version"),
    [("v1.2.0", "1.2.0"), ("v1.2.0-rc.1", "1.2.0rc1"), ("v1.2.0-3-gabc-dirty", "1.2.0+3.gabc.dirty"), ("12a4", "0+12a4")],
)
def test_versions(described, version):
    assert BUILD["package_version"](described) == version
