"""Makes Triton's autotuner run one config, so that each is tested, and none is timed."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

PARAM = "autotune_config"


def _label(place: int, config: Any) -> str:
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    return f"{place}: {', '.join(f'{name}={value}' for name, value in settings.items())}"[:200]


@contextmanager
def one_config(label: str | None) -> Iterator[list[str]]:
    """Yields a list that gets the labels of the autotuner that has the most configs.

    Each autotuner of the call takes its config at the label's place, or the first with no label.
    """
    labels: list[str] = []
    module = sys.modules.get("triton.runtime.autotuner")
    if module is None:
        yield labels
        return
    tuned_run = module.Autotuner.run

    def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        configs = tuner.configs
        if len(configs) < 2:
            return tuned_run(tuner, *args, **kwargs)
        if len(configs) > len(labels):
            labels[:] = [_label(place, config) for place, config in enumerate(configs)]
        tuner.nargs = dict(zip(tuner.arg_names, args))
        allowed = tuner.prune_configs(kwargs)
        config = configs[int((label or "0").partition(":")[0]) % len(configs)]
        if label and config not in allowed:
            raise NotImplementedError("the autotuner prunes this config")
        tuner.configs = [config if label else allowed[0]]
        try:
            return tuned_run(tuner, *args, **kwargs)
        finally:
            tuner.configs = configs

    module.Autotuner.run = run
    try:
        yield labels
    finally:
        module.Autotuner.run = tuned_run
