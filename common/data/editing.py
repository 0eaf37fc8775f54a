"""Classes with some removed, renamed or described afresh."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from common.data.classes import Classes
from common.encoders import words
from common.errors import InputError


def selected(classes: Classes, labels: Sequence[int] | np.ndarray) -> Classes:
    """In this order, each with all that was said of it, and the part of the graph above them."""
    names, edges = [classes.names[label] for label in labels], None
    if graph := classes.graph:
        above = {graph.nodes[node] for node in graph.lineages[np.asarray(labels)].indices}
        edges = [edge for edge in graph.edges if edge[1] in above] or None
    return classes.replace(
        names=names,
        attributes=classes.given[labels] if classes.has_attributes else None,
        graph=edges,
        texts={name: classes.texts[name] for name in names if name in classes.texts},
        rules={name: classes.rules[name].text for name in names if name in classes.rules},
        embeddings={model: values[labels] for model, values in classes.embeddings.items()},
    )


def without(classes: Classes, names: Sequence[str]) -> Classes:
    gone = [classes.index[name] for name in names]
    return selected(classes, np.delete(np.arange(len(classes)), gone))


def renamed(classes: Classes, old: str, new: str) -> Classes:
    """A name that a model reads is embedded again."""
    if not new.strip():
        raise InputError(f"The new name for {old!r} is empty.")
    label, models = classes.index[old], classes.text_models.values()
    texts = {new: text} if (text := classes.texts.get(classes.names[label])) else {}
    embedded = words.embed_classes([new], texts, models, classes.prompts)[0]
    return _respelled(classes, {label: new}, embedded)


def described(classes: Classes, table: Any, parents: Mapping[str, Any] | None) -> Classes:
    """With the classes of a data frame. One that exists keeps its place, and any parents."""
    names, parents = list(map(str, table.index)), dict(parents or {})
    found = {
        n: label for n, name in enumerate(names) if (label := classes.index.find(name)) is not None
    }
    if not found:
        return classes.extended(names, table, parents)
    for number, label in found.items():
        if classes.graph and not parents.get(names[number]):
            own = classes.names[label]
            parents[names[number]] = [up for up, down in classes.graph.edges if down == own]
    former = {label: f"former class {label}" for label in found.values()}
    blank = dict.fromkeys(classes.embeddings, np.arange(len(former))[:, None])
    both = _respelled(classes, former, blank).extended(names, table, parents)
    order = np.arange(len(both))
    order[list(found.values())] = replacements = len(classes) + np.array(list(found))
    return selected(both, np.delete(order, replacements))


def _respelled(classes: Classes, names: Mapping[int, str], embedded: Mapping[str, Any]) -> Classes:
    spelling = {classes.names[label]: name for label, name in names.items()}

    def spell(name: str) -> str:
        return spelling.get(name, name)

    embeddings = {model: values.copy() for model, values in classes.embeddings.items()}
    for model, values in embeddings.items():
        values[list(names)] = embedded[model]
    return classes.replace(
        names=map(spell, classes.names),
        graph=classes.graph and [(spell(up), spell(down)) for up, down in classes.graph.edges],
        texts={spell(name): text for name, text in classes.texts.items()},
        rules={spell(name): rule.text for name, rule in classes.rules.items()},
        embeddings=embeddings,
    )
