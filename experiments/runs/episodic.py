"""One few-shot run, from data to a finished run folder."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from common import catalogue
from common.data.dataset import Rows
from common.data.source import Source
from common.errors import InputError
from common.files import write_text
from common.readers.folder import has_class_table
from common.readers.load import load_dataset
from common.readers.small_images import Part, read_small_images
from common.readers.xlsa17 import SPLITS
from experiments.report import plots
from experiments.report.template import fill
from experiments.runs import folder as runs
from experiments.runs.monitoring import Recorder, opened, progress_bar
from experiments.shared.allocator import reusing_memory
from proto_ltn import FewShotProtoLTN
from proto_ltn.embeddings import convolutional_embedding, feature_embedding, jittered
from proto_ltn.episodes import EpisodeSampler
from proto_ltn.settings import FewShotSettings

EPISODES_PER_EPOCH = 100
_TRAINING_WAYS, _TRAINING_QUERIES = 60, 5
_DEFAULTS: dict[bool, dict[str, Any]] = {  # for images, and for features
    True: {"learning_rate": 2e-3},
    False: {"alpha": 5.0},
}


class Problem(NamedTuple):
    """Three parts with no class in common. `val` is only ever reported, and may be absent."""

    train: Part
    val: Part | None
    test: Part
    description: str
    source: Source = Source()

    @property
    def of_images(self) -> bool:
        return self.train.examples.ndim == 4

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for part in (self.train, self.test):
            digest.update(
                Rows(part.examples.reshape(len(part.labels), -1), part.labels)
                .fingerprint()
                .encode()
            )
        return digest.hexdigest()[:16]


class Plan(NamedTuple):
    tasks: list[tuple[int, int]]  # ways and shots
    episodes: int
    epochs: int | None
    changes: dict[str, Any]
    seed: int


def load_problem(data: str, image_size: int, seed: int, features: Any, **options: Any) -> Problem:
    """The `options` are `load_dataset`'s."""
    place = catalogue.locate(data, features)
    if isinstance(place, Path) and not ((place / SPLITS).exists() or has_class_table(place)):
        parts = read_small_images(place, image_size, seed)
        return Problem(parts["train"], parts.get("val"), parts["test"], place.resolve().name)
    dataset = load_dataset(data, features, "none", **options)
    novel = dataset.test.take(np.flatnonzero(~dataset.seen[dataset.test.labels]))
    if not len(novel):
        raise InputError(
            f"{data} has no test rows of unseen classes to draw episodes from. "
            "For photos, pass the images folder itself."
        )
    train, test = (
        Part(np.asarray(rows.features, np.float32), rows.labels, dataset.classes.names)
        for rows in (dataset.train, novel)
    )
    return Problem(train, None, test, dataset.description, dataset.source)


def run(
    problem: Problem, plan: Plan, out: str | None, load_seconds: float
) -> tuple[Path, dict[str, Any]]:
    """Trains, resumes or only reads the run. Returns its folder and its results."""
    test = problem.test
    count, ways = len(np.unique(test.labels)), max(ways for ways, _ in plan.tasks)
    if ways > count:
        raise InputError(
            f"{ways} ways need {ways} test classes, and the test share of {problem.description} "
            f"has {count}. Lower --ways, or set more classes aside for testing: for images, in "
            "the folders train/ and test/."
        )
    samplers = [
        EpisodeSampler(test.labels, *task, seed=plan.seed, names=test.names) for task in plan.tasks
    ]
    plan = plan._replace(epochs=plan.epochs or (50 if problem.of_images else 2))
    settings = FewShotSettings().replace(**_DEFAULTS[problem.of_images] | plan.changes).as_dict()
    identity = {
        "model": "few_shot",
        "seed": plan.seed,
        "fingerprint": problem.fingerprint(),
        "settings": settings
        | {"epochs": plan.epochs, "episodes": plan.episodes, "tasks": plan.tasks},
    }
    folder = runs.Run(out, identity)
    folder.seconds["load"] = round(load_seconds, 2)
    with opened(folder) as (results, board):
        if results:
            return folder.folder, results
        with folder.phase("fit"), reusing_memory():
            model, curves = folder.load_checkpoint()
            model = model or create(problem, plan)
            train(model, problem, plan, Recorder(folder, board, curves))
            runs.save_model(model, folder.folder / runs.MODEL)
        with folder.phase("evaluate"):
            raw = FewShotProtoLTN(keras.layers.Flatten())
            embedded = [(m, m.embed(test.examples)) for m in (model, raw)]
            tasks = [_score(sampler, plan.episodes, embedded) for sampler in samplers]
        headline = {name: tasks[0][name] for name in ("accuracy", "interval")}
        results = headline | {"tasks": tasks, **identity, "data": problem.description}
        results["source"] = dataclasses.asdict(problem.source)
        board.settings(settings | {"model": "few_shot", "seed": plan.seed}, headline)
        page = fill(results, losses=plots.loss_curves(curves).address)
        write_text(folder.folder / runs.REPORT, page)
        return folder.folder, folder.finish(results)


def create(problem: Problem, plan: Plan) -> FewShotProtoLTN:
    examples, labels, _ = problem.train
    if problem.of_images:
        embedding = convolutional_embedding(examples.shape[1:], plan.seed % 2**28)
    else:
        embedding = feature_embedding(Rows(examples, labels))
    model = FewShotProtoLTN(
        embedding, seed=plan.seed, **_DEFAULTS[problem.of_images] | plan.changes
    )
    steps = (plan.epochs or 1) * EPISODES_PER_EPOCH
    rate = keras.optimizers.schedules.CosineDecay(model.settings.learning_rate, steps)
    # On a CPU, XLA's convolutions take three times as long as TensorFlow's own.
    model.compile(
        keras.optimizers.Adam(rate, amsgrad=model.settings.amsgrad),
        jit_compile=not problem.of_images and not model.strategy,
    )
    return model


def train(model: FewShotProtoLTN, problem: Problem, plan: Plan, *callbacks: Any) -> None:
    """Episodes depend only on the seed and the epoch, so a resumed run repeats them."""
    examples, labels, names = problem.train
    shots = min(shots for _, shots in plan.tasks)
    ways = min(_TRAINING_WAYS, len(np.unique(labels)))
    done = int(model.optimizer.iterations.numpy()) // EPISODES_PER_EPOCH
    validation = keras.callbacks.LambdaCallback(on_epoch_end=_validator(model, problem.val, plan))
    with progress_bar("Training", plan.epochs or 1, done) as bar:
        for epoch in range(done, plan.epochs or 1):
            seed = hash((plan.seed, epoch)) % 2**31
            episodes = EpisodeSampler(labels, ways, shots, _TRAINING_QUERIES, seed, names).dataset(
                examples, jittered if problem.of_images else None
            )
            model.fit(
                episodes,
                initial_epoch=epoch,
                epochs=epoch + 1,
                steps_per_epoch=EPISODES_PER_EPOCH,
                verbose=0,
                callbacks=[validation, *callbacks],
            )
            bar.update()


def _validator(model: FewShotProtoLTN, val: Part | None, plan: Plan) -> Callable[..., None]:
    def log_accuracy(epoch: int, logs: dict[str, float]) -> None:
        if val and (epoch + 1) % max(1, (plan.epochs or 1) // 5) == 0:
            with contextlib.suppress(InputError):  # too few classes or examples for this task
                sampler = EpisodeSampler(val.labels, *plan.tasks[0], seed=plan.seed)
                logs["val_accuracy"] = model.episode_accuracies(
                    model.embed(val.examples), sampler, 200
                ).mean()

    return log_accuracy


def _score(
    sampler: EpisodeSampler, count: int, embedded: list[tuple[Any, np.ndarray]]
) -> dict[str, float]:
    ours, raw = (
        100 * model.episode_accuracies(points, sampler, count) for model, points in embedded
    )
    return {
        "ways": sampler.ways,
        "shots": sampler.shots,
        "accuracy": round(ours.mean(), 3),
        "interval": round(1.96 * ours.std(ddof=1) / count**0.5, 3),
        "nearest_mean": round(raw.mean(), 3),
    }
