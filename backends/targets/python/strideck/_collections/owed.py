"""What a benchmark's solution is not asked for: other dtypes, and NaN or infinity in its data."""

from __future__ import annotations

from typing import Any

from .._examples.arrays import Unsupported
from .._examples.form import Form
from .._examples.template import Template
from .._target import BadExample


def owed_options(template: Template) -> dict[str, Any]:
    try:
        dtypes = [template.library.dtype(tensor) for tensor in template.tensors().values()]
    except Unsupported as error:
        raise BadExample(str(error)) from None
    return {"dtypes": [next((d for d in dtypes if d in ("f64", "f32", "bf16", "f16")), dtypes[0])]}


def keep_data_finite(form: Form) -> None:
    for about in form.operands().values():
        if "specials" in about:
            about["specials"] = [special for special in about["specials"] if special == "zero"]
