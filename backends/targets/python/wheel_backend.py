"""What `pip install .` runs: `make install` into a scratch folder, repacked as a wheel."""

from __future__ import annotations

import base64
import hashlib
import os
import shutil
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path
from typing import Any

_NEEDS = "gcc libc6-dev make libcjson-dev ocl-icd-opencl-dev"


def _make(*words: str) -> None:
    # A newer compiler's new warning is no reason to refuse an install.
    lenient = f"CPPFLAGS={os.environ.get('CPPFLAGS', '')} -Wno-error"
    try:
        subprocess.run(["make", lenient, *words], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"{error}\nBuilding strideck needs these Debian packages, or their like: {_NEEDS}"
        ) from None


def _under(folder: Path, place: str) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {f"{place}/{path.relative_to(folder)}": path.read_bytes() for path in paths}


def _contents(prefix: Path, name: str) -> dict[str, bytes]:
    private = prefix / "lib/strideck"
    programs = ("strideck", "libstrideck.so")
    return {
        **_under(private / "python/strideck", "strideck"),
        **{f"strideck/bin/{program}": (private / program).read_bytes() for program in programs},
        **_under(prefix / "include", "strideck/include"),
        **_under(prefix / "share", f"{name}.data/data/share"),
    }


def _metadata(info: str, version: str, tag: str) -> dict[str, bytes]:
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: strideck\nVersion: {version}\n"
        "Summary: Finds stride, layout and index-overflow faults in GPU kernels\n"
        "Requires-Python: >=3.9\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: strideck\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": "[console_scripts]\nstrideck = strideck.__main__:main\n",
    }
    return {f"{info}/{name}": text.encode() for name, text in texts.items()}


def _record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None
) -> str:
    with tempfile.TemporaryDirectory() as prefix:
        _make("install", f"PREFIX={prefix}", "DESTDIR=")
        said = subprocess.check_output([Path(prefix, "bin/strideck"), "--version"], text=True)
        version = said.split()[1]
        files = _contents(Path(prefix), f"strideck-{version}")
    tag = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
    info = f"strideck-{version}.dist-info"
    files |= _metadata(info, version, tag)
    record = "".join(_record(name, data) for name, data in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()
    wheel_name = f"strideck-{version}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel_name), "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if "/bin/" in name else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel_name


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        _make("dist", f"BUILD={folder}")
        (tarball,) = Path(folder).iterdir()
        shutil.copy(tarball, sdist_directory)
        return tarball.name
