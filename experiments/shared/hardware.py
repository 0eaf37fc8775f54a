"""What a command says of its devices, and the strategy that `--strategy` names."""

import contextlib
import importlib.util
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from absl import flags

from common.errors import InputError, decoding
from experiments.shared import cli


def define_strategy(*others: str) -> None:
    flags.DEFINE_enum(
        "strategy", None, [*others, "multi_worker"], "Shares the work among GPUs, or machines."
    )


def why_no_gpu() -> str | None:
    """Why TensorFlow has no GPU, on a machine that has NVIDIA's driver."""
    import tensorflow as tf

    has_driver = Path("/proc/driver/nvidia/version").exists() or shutil.which("nvidia-smi")
    if not has_driver or tf.config.list_physical_devices("GPU"):
        return None
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides them all"
    if not tf.test.is_built_with_cuda():
        return "this build of TensorFlow has no CUDA. On Windows, use WSL2"
    if not importlib.util.find_spec("nvidia") or not importlib.util.find_spec("nvidia.cudnn"):
        return 'the CUDA libraries are missing. In the gzsl folder, run: pip install ".[cuda]"'
    return "it could not load CUDA. For its own account, set TF_CPP_MIN_LOG_LEVEL=0"


@contextlib.contextmanager
def working(strategy: str | None, out: str | None) -> Iterator[str | None]:
    """Names the device, and enters the strategy's scope. Yields the folder to write to.

    That is `out`, but for the workers after the first, whose output is thrown away.
    """
    cli.start_tensorflow()
    import tensorflow as tf

    from common import devices

    with contextlib.ExitStack() as stack:
        if strategy == "mirrored":
            every = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
            stack.enter_context(tf.distribute.MirroredStrategy([d.name for d in every]).scope())
        elif strategy:
            if "TF_CONFIG" not in os.environ:
                raise InputError("multi_worker needs TF_CONFIG. See docs/performance.md.")
            with decoding("TF_CONFIG", "a cluster and a task"):
                cluster = tf.distribute.cluster_resolver.TFConfigClusterResolver()
                first = "chief" if "chief" in cluster.cluster_spec().jobs else "worker"
                is_first = (cluster.task_type, cluster.task_id) == (first, 0)
                # This raises if the task is not in the cluster.
                cluster.cluster_spec().task_address(cluster.task_type, cluster.task_id)
            stack.enter_context(_among_workers())
            os.environ["GZSL_CHECKPOINT_SECONDS"] = "inf"  # The others could not resume from one.
            if not is_first:
                out = stack.enter_context(tempfile.TemporaryDirectory())
                stack.enter_context(
                    contextlib.redirect_stdout(stack.enter_context(Path(os.devnull).open("w")))
                )
        reason = why_no_gpu()
        note = f" There is an NVIDIA driver, but TensorFlow has no GPU: {reason}." if reason else ""
        cli.say(f"Device: {devices.description()}.{note}")
        yield out


@contextlib.contextmanager
def _among_workers() -> Iterator[None]:
    """All end together, so that each one's status tells whether the whole job was done."""
    import tensorflow as tf

    from common import workers

    lost = tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError
    try:
        with tf.distribute.MultiWorkerMirroredStrategy().scope():
            yield
            workers.told("done")
    except lost:
        raise InputError(
            "Another worker has stopped, or cannot be reached. See its messages, and then start "
            "all of them again. Features that were computed are in their caches."
        ) from None


def sharing(strategy: str | None, out: str | None = None) -> Any:
    """As `working`, for a command that names no device unless it has a strategy."""
    return working(strategy, out) if strategy else contextlib.nullcontext(out)
