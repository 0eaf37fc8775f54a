import contextlib
import functools
import gc
import http.server
import importlib.util
import io
import json
import logging
import os
import runpy
import sys
import threading
from pathlib import Path

import hypothesis
import numpy as np
import pytest
from absl import app
from absl.testing import flagsaver

from common.encoders.backbone import Backbone
from experiments.shared.allocator import reusing_memory
from tests import support

app.define_help_flags()  # before any command does, as each one's flags are forgotten after it
hypothesis.settings.register_profile("gzsl", derandomize=True, deadline=None, max_examples=40)
hypothesis.settings.load_profile("gzsl")


@pytest.fixture(scope="session")
def real_data():
    """The benchmark files, which are not part of the project."""
    folder = Path(os.environ.get("GZSL_TEST_DATA") or support.ROOT.parent / "shared" / "data")
    support.require((folder / "xlsa17").is_dir(), "real data: set GZSL_TEST_DATA to its folder")
    return folder


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GZSL_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def private_working_folder(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("working"))


@pytest.fixture(scope="session", autouse=True)
def quick_allocation():
    """Tracing makes millions of objects, which the collector would look through again and again."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 20)
    with reusing_memory():
        yield


@pytest.fixture
def pretrained():
    support.require(importlib.util.find_spec("keras_hub"), "the images extra")


@pytest.fixture
def caplog(caplog, monkeypatch):
    """Hears gzsl's log, even after a command has sent it to stderr."""
    monkeypatch.setattr(logging.getLogger("gzsl"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("gzsl"), "handlers", [])
    caplog.set_level("INFO", "gzsl")
    return caplog


@pytest.fixture
def server(tmp_path):
    """Serves a folder on loopback. Yields the folder, its address and the paths requested."""
    folder, requests = tmp_path / "served", []
    folder.mkdir()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *args):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{running.server_port}", requests
        running.shutdown()


@pytest.fixture(scope="session")
def gzsl():
    """Runs a command in this process, and returns its stdout. A failure raises SystemExit."""

    def run(*arguments):
        saved, flags, output = sys.argv, flagsaver.save_flag_values(), io.StringIO()
        sys.argv = ["gzsl", *map(str, arguments)]
        try:
            with contextlib.redirect_stdout(output):
                runpy.run_module("experiments", run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise
        finally:
            sys.argv = saved
            flagsaver.restore_flag_values(flags)
        return output.getvalue()

    return run


@pytest.fixture
def preset(tmp_path_factory, monkeypatch):
    """A local preset. Its features are a photo's mean colour, times the number in its weights."""
    folder = tmp_path_factory.mktemp("preset")
    steps = {"size": 8, "image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(steps))
    (folder / "model.safetensors").write_text("1")

    def compute(backbone, images):
        backbone.count = getattr(backbone, "count", 0) + len(images)
        return np.mean(images, (1, 2)) * int((folder / "model.safetensors").read_text())

    monkeypatch.setattr(Backbone, "_compute", compute)
    return folder
