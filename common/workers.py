"""What the machines of a multi-worker strategy tell each other. Alone, a machine hears itself."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from common import devices


def place() -> tuple[int, int]:
    """This worker's number, which is 0 for the chief, and how many there are."""
    strategy = devices.present_strategy()
    if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        return 0, 1
    numbers = strategy.experimental_local_results(
        strategy.experimental_distribute_values_from_function(lambda c: c.replica_id_in_sync_group)
    )
    return numbers[0] // len(numbers), strategy.num_replicas_in_sync // len(numbers)


def exchanged(message: bytes) -> list[bytes]:
    """Every worker's message, in their order. It waits until all have given theirs."""
    strategy, count = tf.distribute.get_strategy(), place()[1]
    if count == 1:
        return [message]
    # Its length comes first. Of a worker's replicas, only the first speaks.
    words = np.r_[len(message), np.frombuffer(message + bytes(-len(message) % 8), np.int64)]
    local = strategy.num_replicas_in_sync // count
    values = strategy.experimental_distribute_values_from_function(
        lambda c: tf.constant(words[:0] if c.replica_id_in_sync_group % local else words)
    )
    rest, messages = strategy.gather(values, axis=0).numpy(), []
    while len(rest):
        end = 1 + -(-rest[0] // 8)
        messages.append(rest[1:end].tobytes()[: rest[0]])
        rest = rest[end:]
    return messages


def told(value: Any) -> list[Any]:
    """`exchanged`, for whatever JSON holds."""
    return list(map(json.loads, exchanged(json.dumps(value).encode())))


def from_chief(work: Callable[[], Any]) -> Any:
    """The chief does the `work` alone, and all get its result, which JSON must hold."""
    number, count = place()
    return work() if count == 1 else told(None if number else devices.alone(work))[0]
