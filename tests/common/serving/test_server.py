"""Real processes on loopback, from environments that hold only an export's requirements."""

import dataclasses
import io
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from common import Classes
from common.data.columns import Columns
from experiments.benchmarks.client import fresh_python, running
from proto_ltn import ProtoLTN
from tests import support

DATA = support.toy()


def started(folder):
    return running(fresh_python(folder, folder.with_name("venv")), folder / "serve.py")


@pytest.fixture(scope="module")
def table(gzsl, tmp_path_factory):
    """A run with a category, a rule and a graph, its test rows, and its server."""
    home = tmp_path_factory.mktemp("table")
    samples = pd.read_csv(support.write_folder(home / "data") / "samples.csv")
    samples["shape"] = np.where(samples.x0 > samples.x0.median(), "round", "flat")
    samples.to_csv(home / "data/samples.csv", index=False)
    classes = pd.read_csv(home / "data/attributes.csv")
    classes.assign(rule=[""] * 15 + ["x1 > 4 or `trait 0` or `group 1`"]).to_csv(
        home / "data/attributes.csv", index=False
    )
    gzsl("train", f"--data={home}/data", f"--out={home}/run")
    gzsl("export", f"--run={home}/run", f"--out={home}/onnx", "--format=onnx")
    rows = samples[96:].drop(columns=["class", "split"]).assign(id=range(500, 548))
    with started(home / "onnx") as server:
        yield home, rows, server


@pytest.fixture
def page():
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    support.require(browser, "Chromium")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=browser) as chromium:
        page, addresses = chromium.new_page(), []
        page.on("request", lambda request: addresses.append(request.url))
        yield page
    assert all(address.startswith(("http://127.0.0.1:", "data:")) for address in addresses)


def test_it_gives_all_of_predicts_columns(gzsl, table):
    home, rows, server = table
    rows.to_csv("rows.csv", index=False)
    flags = ["--top_k=2", "--precision=0.96", "--false_alarms=0.5"]
    expected = pd.read_csv(
        io.StringIO(gzsl("predict", f"--run={home}/run", "--input=rows.csv", *flags))
    )
    typed = rows.iloc[:, ::-1].rename(columns=str.upper).astype({"X3": str}).to_dict("records")
    status, reply = server.predict("rows", typed, "&".join(flag[2:] for flag in flags))
    lines = [each | rank for each in reply["predictions"] for rank in each["ranks"]]
    found = pd.DataFrame(lines)[list(expected)]
    expected = expected.assign(known=expected.known == "yes", answer=expected.answer.fillna(""))
    pd.testing.assert_frame_equal(found, expected, atol=2e-3)
    assert status == 200 and set(found.known) == {True, False}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x2": None}, "'x2': The cell is empty"),
        ({"x2": "12 kg"}, "not a number"),
        ({"x2": float("nan")}, "finite"),
        ({"x2": 10**400}, "finite"),
        ({"x2": [1]}, "not a number"),
        ({"shape": {}}, "A category is a text"),
        ([1, 2], "It has 2 values"),
        ("/etc/hostname", "an object by column name"),
    ],
)
def test_a_bad_row_names_its_cause_and_spoils_no_other(table, change, cause):
    _, rows, server = table
    good = rows.iloc[0].to_dict()
    bad = good | change if isinstance(change, dict) else change
    status, reply = server.predict("rows", [bad, good])
    assert status == 422 and cause in reply["detail"] and "class" not in reply["predictions"][0]
    assert (
        reply["predictions"][1]["ranks"]
        == server.predict("rows", [good])[1]["predictions"][0]["ranks"]
    )


@pytest.mark.parametrize(
    ("query", "body", "status", "cause"),
    [
        ("", "{", 422, "Invalid JSON"),
        ("", "[" * 5000, 422, "Invalid JSON"),
        ("", {"rows": []}, 422, "no inputs"),
        ("", {"rows": [{"x0": 1}]}, 422, "no feature column 'x1'"),
        ("", {"photos": ["a.jpg"]}, 422, "multipart/form-data"),
        ("", {"texts": ["hello"]}, 422, "takes rows, not texts"),
        ("", {"rows": [[]] * 10_001}, 413, "The limit is 10,000"),
        ("precision=95", {"rows": [[]]}, 422, "less than 1"),
        ("precision=nan", {"rows": [[]]}, 422, "precision"),
        ("top_k=0", {"rows": [[]]}, 422, "top_k"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_names_its_cause(table, query, body, status, cause):
    found, reply = table[2].send(f"/predict?{query}", body)
    assert found == status and cause in str(reply["detail"])


def test_a_body_of_unstated_length_is_limited_too(table):
    status, reply = table[2].send("/predict", iter([b" " * 2**20] * 32 + [b" "]))
    assert status == 413 and "bytes" in reply["detail"]


def test_gzsl_serve_is_the_same_program_on_loopback(gzsl, table):
    home, rows, server = table
    some = rows[:3].to_dict("records")
    for flag in (f"--run={home}/run", f"--model={home}/onnx"):
        with running(sys.executable, "-m", "experiments", "serve", flag) as other:
            assert other.predict("rows", some) == server.predict("rows", some)
            assert {c.laddr.ip for c in psutil.Process(other.pid).net_connections()} == {
                "127.0.0.1"
            }
    with pytest.raises(SystemExit, match="in use"):
        gzsl("serve", f"--model={home}/onnx", f"--port={server.port}")
    with pytest.raises(SystemExit, match="cannot be read as an export in ONNX format"):
        gzsl("serve", f"--model={home}/run")


def test_the_pages_of_a_table(table, page):
    _, rows, server = table
    page.goto(f"http://127.0.0.1:{server.port}/")
    page.get_by_role("button").click()
    expect(page.locator("#answers")).to_contain_text("The cell is empty")
    page.locator("#text").fill(rows.iloc[0].to_json())
    page.get_by_role("button").click()
    expect(page.locator("h2")).to_have_text("class 0")
    page.get_by_role("link").click()
    expect(page.get_by_text("/predict").first).to_be_visible()


def test_texts(pretrained, tmp_path, page):
    model = ProtoLTN(Classes(["refund", "lost <b>card</b>", "opening hours"]))
    model.fit(["I want my money back"], ["refund"])
    model.source = dataclasses.replace(model.source, columns=Columns(text=("title", "body")))
    support.export_elsewhere(model, tmp_path / "onnx")
    texts = ["my card has gone missing", "are you open on Sunday? " * 90, "还款 naïve"]
    with started(tmp_path / "onnx") as server:
        status, reply = server.predict("texts", [*texts, " ", 7])
        joined = server.predict("rows", [{"Body": "gone missing", "title": "my card has"}])[1]
        page.goto(f"http://127.0.0.1:{server.port}/")
        page.locator("#text").fill(texts[0])
        page.get_by_role("button").click()
        expect(page.locator("h2")).to_have_text("lost <b>card</b>")
    *good, empty, number = reply["predictions"]
    assert (status, empty["error"], number["error"]) == (422, "It is empty.", "It is not a text.")
    assert {(each["known"], each["novelty"]) for each in good} == {(None, None)}
    assert joined["predictions"][0]["probability"] == pytest.approx(
        good[0]["probability"], abs=1e-4
    )
    expected = model.classify(texts).probability
    np.testing.assert_allclose([each["probability"] for each in good], expected, atol=1e-3)


def test_photos_in_every_format(pretrained, real_data, tmp_path, page):
    import pillow_heif

    folders = sorted((real_data / "birds/images").iterdir())[:3]
    paths = [path for folder in folders for path in sorted(folder.iterdir())[:3]]
    model = ProtoLTN(Classes([folder.name for folder in folders], np.eye(3)))
    model.fit(paths, [path.parent.name for path in paths])
    support.export_elsewhere(model, tmp_path / "onnx")
    image = Image.open(paths[-1])
    files = [Path(f"a.{suffix}") for suffix in ("jpg", "png", "webp", "tif", "bmp", "avif")]
    for file in files:
        image.save(file)
    pillow_heif.from_pillow(image).save("a.heic")
    files.append(Path("a.heic"))
    with started(tmp_path / "onnx") as server:
        status, reply = server.predict("photos", [("cut.jpg", paths[0].read_bytes()[:900]), *files])
        assert server.predict("photos", [("a", b"")] * 65)[0] == 400
        page.goto(f"http://127.0.0.1:{server.port}/")
        page.locator("#photos").set_input_files([paths[0]])
        expect(page.locator("h2")).to_have_text(folders[0].name)
    assert status == 422 and "'cut.jpg' cannot be read as a photo" in reply["detail"]
    assert [each["class"] for each in reply["predictions"][1:]] == [folders[2].name] * len(files)
