"""The manual's code runs, and its tables of names match the code."""

import re
import runpy
from pathlib import Path

import pytest

from common import limits
from experiments.__main__ import COMMANDS
from graph_prior_vae.settings import GraphPriorSettings
from proto_ltn.settings import FewShotSettings, ProtoLTNSettings
from tests.support import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_a_pages_code_runs_from_top_to_bottom(page):
    Path("page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    runpy.run_path("page.py", run_name=Path(page).stem)  # Its own assertions are the test.


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        path = PAGES[page].parent / (target or page)
        assert path.exists()
        headings = re.findall(r"^#+ (.*)", text(path.name).lower(), re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
        ]


def test_every_setting_command_and_limit_is_documented():
    for settings in (ProtoLTNSettings, GraphPriorSettings, FewShotSettings):
        assert not [name for name in settings().as_dict() if f"`{name}`" not in text("settings.md")]
    assert not [name for name in COMMANDS if f"| `{name}` |" not in text("usage.md")]
    for what, most in limits.LIMITS.items():
        assert f"| {what} | {most:,} |" in text("data.md")


def test_every_function_in_the_map_of_equations_exists():
    places = re.findall(r"`(\w+/\w+\.py)`: `(?:\w+\.)?(\w+)`", text("methods.md"))
    assert len(places) > 15
    for path, name in places:
        assert re.search(rf"(def|class) {name}\b", (ROOT / path).read_text(encoding="utf-8"))
