"""What pytest loads. Without --strideck it adds its options, and nothing else."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("strideck", "sweeping the kernels that tests call").addoption
    add(
        "--strideck",
        action="append",
        metavar="MODULE",
        help="sweep the functions of this module or package that passing tests call with tensors",
    )
    add("--strideck-json", metavar="FILE", help="write strideck's report")
    add("--strideck-baseline", metavar="FILE", help="findings in this report do not fail the run")
    add("--strideck-time", metavar="TIME", help="how long to sweep each function, such as 30s")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("strideck"):
        from .session import Session

        config.pluginmanager.register(Session(config), "strideck-session")
