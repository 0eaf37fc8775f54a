"""Where the work runs: the device's name, and steps shared among a strategy's replicas."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tensorflow as tf


def description() -> str:
    """Such as `CPU`, or `2 x NVIDIA H100`."""
    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        return "CPU"
    name = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
    count = len(gpus) if tf.distribute.has_strategy() else 1
    return f"{count} x {name}" if count > 1 else name


def present_strategy() -> tf.distribute.Strategy | None:
    return tf.distribute.get_strategy() if tf.distribute.has_strategy() else None


def scope(strategy: tf.distribute.Strategy | None) -> Any:
    return strategy.scope() if strategy else contextlib.nullcontext()


def alone(work: Callable[[], Any]) -> Any:
    """Does `work` outside any strategy's scope, which holds only for the thread that entered it."""
    if not tf.distribute.has_strategy():
        return work()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def replicas() -> int:
    """How many share the present step. A term that is not a sum over rows is divided by it."""
    context = tf.distribute.get_replica_context()
    return context.num_replicas_in_sync if context else 1


def own_rows(*tables: tf.Tensor) -> list[tf.Tensor]:
    """This replica's share of rows that all replicas were given. It may be none."""
    number = tf.distribute.get_replica_context().replica_id_in_sync_group
    return [table[number :: replicas()] for table in tables]


def summed(function: Callable[..., tf.Tensor], *tables: Any) -> tf.Tensor:
    """`function`, which sums over rows. In a strategy's scope, each replica takes some of them."""
    strategy, tensors = present_strategy(), list(map(tf.convert_to_tensor, tables))
    if strategy is None:
        return function(*tensors)

    @tf.function(autograph=False)
    def shared() -> tf.Tensor:
        return strategy.reduce("sum", strategy.run(lambda: function(*own_rows(*tensors))), None)

    return shared()
