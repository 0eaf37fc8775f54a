"""Runs what `stablehlo` wrote through JAX's XLA client, checks it, and times it beside PyTorch.

python -m experiments.benchmarks.replay FOLDER

It reads nothing else of gzsl's but the baseline, so an older Python will do.
"""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from experiments.benchmarks.torch_cada_vae import TorchCadaVAE


def milliseconds(step: Callable[[], Any], wait: Callable[[Any], Any], calls: int = 300) -> float:
    """For one call: the median of five rounds, after one that warms up."""
    rounds = []
    for _ in range(6):
        start = time.perf_counter()
        wait([step() for _ in range(calls)][-1])
        rounds.append(1000 * (time.perf_counter() - start) / calls)
    return statistics.median(rounds[1:])


def replay(path: Path) -> str:
    """Each call sends its batch from the host, as training does."""
    jax, saved = importlib.import_module("jax"), np.load(path.with_suffix(".npz"))
    jax.config.update("jax_enable_x64", True)
    device, facts = jax.devices()[0], json.loads(str(saved["facts"]))
    program = device.client.compile_and_load(path.read_text(), [device])
    given = [saved[name] for name in saved.files if name.startswith("arr_")]
    values, batch = list(map(jax.device_put, given)), 2 if facts["updates"] else 1

    def step() -> Any:
        outputs = program.execute([*map(jax.device_put, given[:batch]), *values[batch:]])
        for output, argument in facts["updates"]:
            values[argument] = outputs[output]
        return outputs[0]

    result, expected = np.asarray([step() for _ in range(facts["steps"])][-1]), saved["expected"]
    error = np.abs(result - expected).max() / np.abs(expected).max()
    line = f"{path.stem} on {device.device_kind}: {milliseconds(step, np.asarray):.3f} ms"
    if result.ndim == 2:
        line += f", the same winner in {np.mean(result.argmax(1) == expected.argmax(1)):.2%}"
    return f"{line}, largest relative difference {error:.1e}"


def torch_milliseconds(saved: Any, paper: Any) -> float:
    """The baseline, at the paper's widths and with random weights."""
    features, labels, attributes = saved["arr_0"], saved["arr_1"], saved["attributes"]

    def dense(inputs: int, units: int) -> Any:
        kernel = np.random.default_rng(0).normal(0, 0.01, (inputs, units)).astype("f4")
        return SimpleNamespace(get_weights=lambda: [kernel, 0 * kernel[0]])

    model = SimpleNamespace(settings=paper, classes=SimpleNamespace(attributes=attributes))
    for kind, width in (("feature", features.shape[1]), ("attribute", attributes.shape[1])):
        latent = paper.latent_units
        for part, ends in (("encoder", (width, 2 * latent)), ("decoder", (latent, width))):
            units = getattr(paper, f"{kind}_{part}_units")
            network = SimpleNamespace(hidden=dense(ends[0], units), last=dense(units, ends[1]))
            setattr(model, f"{kind}_{part}", network)
    torch.set_default_device("cuda")
    baseline = TorchCadaVAE(model, {"kl": 0.28, "cross": 3.1, "wasserstein": 8.8})
    return milliseconds(lambda: baseline.step(features, labels), lambda _: torch.cuda.synchronize())


def main(folder: str) -> None:
    for path in sorted(Path(folder).glob("*.mlir")):
        print(replay(path), flush=True)
    saved = np.load(Path(folder) / "CadaVAE.npz")
    paper = SimpleNamespace(**json.loads((Path(folder) / "settings.json").read_bytes()))
    print(
        f"CADA-VAE in eager PyTorch {torch.__version__}: {torch_milliseconds(saved, paper):.3f} ms"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
