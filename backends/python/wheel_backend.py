"""What `pip install .` runs: it makes the program, and puts it into a wheel with the package."""

from __future__ import annotations

import base64
import hashlib
import subprocess
import sysconfig
import zipfile
from pathlib import Path
from typing import Any

BUILD = Path("build")


def _contents(info: str, version: str, tag: str) -> dict[str, bytes]:
    package = Path("backends/python")
    sources = [*package.glob("strideck/**/*.py"), package / "strideck/py.typed"]
    files = {str(path.relative_to(package)): path.read_bytes() for path in sources}
    for name in ("strideck", "libstrideck.so"):
        files[f"strideck/bin/{name}"] = (BUILD / name).read_bytes()
    header = "include/strideck_plugin.h"
    files[f"strideck/{header}"] = (BUILD / header).read_bytes()
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: strideck\nVersion: {version}\n"
        "Requires-Python: >=3.9\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: strideck\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": "[console_scripts]\nstrideck = strideck.__main__:main\n",
    }
    return files | {f"{info}/{name}": text.encode() for name, text in texts.items()}


def _record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None
) -> str:
    subprocess.run(["make", "all"], check=True)
    version = subprocess.check_output([BUILD / "strideck", "--version"], text=True).split()[1]
    tag = "py3-none-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
    info = f"strideck-{version}.dist-info"
    files = _contents(info, version, tag)
    record = "".join(_record(name, data) for name, data in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()
    wheel_name = f"strideck-{version}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel_name), "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if "/bin/" in name else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel_name
