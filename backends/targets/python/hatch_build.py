"""Adds to the wheel what `make install` builds: the program, its library, and share/."""

from __future__ import annotations

import os
import subprocess
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_NEEDS = "gcc libc6-dev make libcjson-dev ocl-icd-opencl-dev"


class MakeHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._prefix = tempfile.TemporaryDirectory()
        prefix = self._prefix.name
        # A newer compiler's new warning is no reason to refuse an install.
        lenient = f"CPPFLAGS={os.environ.get('CPPFLAGS', '')} -Wno-error"
        words = ["make", lenient, "install", f"PREFIX={prefix}", "DESTDIR="]
        try:
            subprocess.run(words, cwd=self.root, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(
                f"{error}\nBuilding strideck needs these Debian packages, or their like: {_NEEDS}"
            ) from None

        build_data["pure_python"] = False
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data["tag"] = f"py3-none-{platform}"
        build_data["shared_data"][f"{prefix}/share"] = "share"
        if version == "editable":  # the package then finds the checkout's build/
            return
        build_data["force_include"][f"{prefix}/include"] = "strideck/include"
        if license_file := os.environ.get("STRIDECK_CJSON_LICENSE"):  # of a wheel that bundles it
            build_data["extra_metadata"][license_file] = "cJSON-LICENSE"
        for name in ("strideck", "libstrideck.so"):
            build_data["force_include"][f"{prefix}/lib/strideck/{name}"] = f"strideck/bin/{name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._prefix.cleanup()
