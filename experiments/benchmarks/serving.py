"""The `serving` suite: the commands, and all that a fitted model does."""

import functools
import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from common.catalogue import several
from common.data.dataset import Dataset
from common.data.source import Source
from common.readers.load import load_dataset
from experiments.benchmarks.timing import Groups, Work, gzsl, python
from experiments.runs.zero_shot import save_run
from proto_ltn import ProtoLTN

_PROGRAM = """
import contextlib, os, sys
*arguments, kind = sys.argv[1:]
with contextlib.ExitStack() as stack:
    if kind == "binary":
        os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"
        from experiments.shared import allocator, cli
        cli.start_tensorflow()
        stack.enter_context(allocator.reusing_memory())
    import common, proto_ltn
    data = common.load_dataset(arguments[0], arguments[1:])
    proto_ltn.ProtoLTN(data.classes).fit(data.train.features, data.train.labels)
"""


def serving(data: Dataset, scratch: Path) -> Groups:
    """Scoring, adding classes, reading a table, and how fast the commands answer."""
    model, count = ProtoLTN(data.classes), len(data.classes)
    model.fit(data.train.features, data.train.labels, verbose=0)
    many = np.resize(data.train.features, (100_000, model.width))
    operations = 2.0 * many.size * (model.width + count)
    yield [Work("Scoring 100,000 rows", lambda: model.predict(many), operations)]

    save_run(model, data, run := scratch / "run")
    np.save(scratch / "row.npy", many[0])
    example = pd.DataFrame(many[:1] + 0.01, pd.Index(data.classes.names[:1], name="class"))
    example.to_csv(scratch / "example.csv")
    outs = (f"--out={scratch}/out-{number}" for number in itertools.count())

    def writing(*arguments: str) -> Callable[[], None]:
        return lambda: gzsl(*arguments, next(outs))()

    update = writing("update", f"--run={run}", f"--examples={scratch}/example.csv")
    place = data.origin or {}
    origin = [f"--data={place['data']}", *(f"--features={f}" for f in several(place["features"]))]
    yield [
        Work("Importing TensorFlow", python("-c", "import tensorflow")),
        Work(
            "`predict` on one row",
            gzsl("predict", f"--run={run}", f"--input={scratch}/row.npy"),
        ),
        Work("`update` with one example", update),
        Work(
            "`evaluate` on the test rows, with its report",
            writing("evaluate", f"--run={run}", *origin),
        ),
        Work("`export`", writing("export", f"--run={run}")),
        Work("The default `train`", writing("train", *origin)),
        Work("The same, mirrored", writing("train", *origin, "--strategy=mirrored")),
        Work(
            "`compare` of that model and ESZSL",
            writing("compare", *origin, "--model=proto_ltn", "--model=eszsl"),
        ),
    ]
    yield [Work("`train --help`", gzsl("train", "--help"))]
    yield [Work("A mistyped path", gzsl("train", "--data=no/such/folder", status=1))]

    def fitting(source: Source) -> Callable[[], object]:
        features, labels = data.train.features, data.train.labels
        return lambda: ProtoLTN(data.classes, source=source).fit(features, labels, verbose=0)

    halves = [(len(half), Source()) for half in np.array_split(range(model.width), 2)]
    yield [
        Work("The default `fit`", fitting(Source())),
        Work("The same, with the columns as two views", fitting(Source.joined(halves))),
    ]

    program = ("-c", _PROGRAM, place["data"], *several(place["features"]))
    yield [
        Work("A program that loads and fits, as the binaries run it", python(*program, "binary")),
        Work("The same, as a user's own", python(*program, "own")),
    ]

    names = (f"new {number}" for number in itertools.count())
    attributes = np.resize(data.classes.attributes, (100, data.classes.attributes.shape[1]))
    yield [
        Work(
            "Adding 100 classes",
            lambda: model.add_classes(list(itertools.islice(names, 100)), attributes),
        )
    ]

    def fresh(count: int) -> np.ndarray:
        """A row that was given before would not count."""
        return many[:count] * np.float32(1 + 1e-6 * next(times))

    times, labels = itertools.count(1), data.train.labels
    yield [Work("Adding 100 examples", lambda: model.add_examples(fresh(100), labels[:100]))]
    yield [Work("Adding 5,000 unlabelled rows", lambda: model.add_unlabelled(fresh(5000)))]
    yield [Work("Suggesting 20 of 100,000 rows", lambda: model.suggest(fresh(100_000)))]

    classes, random = data.classes, np.random.default_rng(0)
    halved = np.where(random.random(classes.attributes.shape) < 0.5, np.nan, classes.attributes)
    yield [Work("Filling a half-blank class table", lambda: classes.replace(attributes=halved))]
    rule = " and ".join(f"`{name}`" for name in classes.attribute_names[:10])
    rules = dict.fromkeys(classes.names[:50], rule)
    yield [Work("Reading 50 rules", lambda: classes.replace(attributes=halved, rules=rules))]
    yield [Work("A rule's truth for 5,000 rows", lambda: model.truth(rule, many[:5000]))]
    yield [Work("Explaining one row", lambda: model.explain(many[0]))]

    yield _with_rules(data, many[:20_000])

    folder = scratch / "tables"
    folder.mkdir()
    pd.DataFrame(data.classes.attributes, data.classes.names).to_csv(folder / "attributes.csv")
    index = pd.Index(np.array(data.classes.names)[np.resize(data.train.labels, 2000)], name="class")
    pd.DataFrame(many[:2000], index).to_csv(folder / "samples.csv")
    yield [
        Work("Reading 2,000 rows of CSV, bare pandas", lambda: pd.read_csv(folder / "samples.csv")),
        Work("Reading 2,000 rows of CSV", lambda: load_dataset(folder)),
    ]


def _with_rules(data: Dataset, rows: np.ndarray) -> list[Work]:
    """Two models of 2,000 more classes. In one, each has a rule of six facts."""
    random, names = np.random.default_rng(0), [f"more {number}" for number in range(2000)]
    columns = [f"x{number}" for number in range(rows.shape[1])]
    table = pd.DataFrame(
        random.permuted(
            np.resize(data.classes.attributes, (2000, data.classes.attributes.shape[1])), axis=0
        ),
        columns=data.classes.attribute_names,
    )

    def case() -> str:
        first, second = random.choice(table.columns, 2)
        return f"`{first}` and not `{second}` and {random.choice(columns)} > {random.random():.2f}"

    works = []
    for title, rules in ("no rules", ""), ("2,000 rules", [f"{case()} or {case()}" for _ in names]):
        model = ProtoLTN(data.classes.with_graph(None))
        model.fit(pd.DataFrame(data.train.features, columns=columns), data.train.labels)
        model.add_classes(names, table.assign(rule=rules))
        works.append(
            Work(f"Classifying 20,000 rows, {title}", functools.partial(model.classify, rows))
        )
    return works
