"""Fills in the report's page."""

from collections.abc import Mapping
from typing import Any

import jinja2

from common.evaluation.metrics import FIGURES


def fill(results: Mapping[str, Any], **content: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("experiments.report", "."), autoescape=True, trim_blocks=True
    )
    return pages.get_template("report.html").render(results=results, figures=FIGURES, **content)
