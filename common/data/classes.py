"""What is known about the classes without any example: names, attributes and a graph."""

import functools
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from common.data import blanks, class_config
from common.data import labels as label_rule
from common.data.graph import Edge, LabelGraph
from common.data.rules import Rule
from common.data.source import Source
from common.data.statements import read_statements, with_facts
from common.encoders import language, words
from common.errors import InputError, about, counted, listing, suggestion
from common.limits import check_limit
from common.names import NameIndex

_TEXT_SHARE = 0.5  # what a sentence alone counts for, beside other classes' attributes
_log = logging.getLogger("gzsl")


class Classes:
    """All classes, seen and unseen. A label is a position in `names`.

    Args:
        names: One name for each class.
        attributes: `[classes, attributes]`, an array or a data frame, with NaN for what is unknown.
            A data frame may have categories, a `description` and a `rule`. None is names alone.
        attribute_names: By default the data frame's columns, or the column numbers.
        graph: (parent, child) pairs by name, or a `LabelGraph`.
        texts, rules: For some or all classes, by name: a sentence, and a rule.
        prompts: Such as `a satellite photo of {}`. A name is embedded in each, and gets the mean.
        embeddings, text_models: What `embedded` made and used, under each text model's name.

    Attributes:
        attributes: With every blank filled in, as `known` tells. If not `has_attributes`, the first
            of the `embeddings` stands here.
    """

    def __init__(
        self,
        names: Iterable[object],
        attributes: Any = None,
        attribute_names: Sequence[str] | None = None,
        graph: LabelGraph | Iterable[Edge] | None = None,
        *,
        texts: Mapping[str, str] | None = None,
        rules: Mapping[str, str] | None = None,
        prompts: str | Sequence[str] = (),
        embeddings: Mapping[str, np.ndarray] | None = None,
        text_models: Mapping[str, Source] | None = None,
    ) -> None:
        self.names = tuple(map(str, names))
        check_limit("classes", len(self.names))
        stated = read_statements(attributes, self.names, attribute_names)
        if len(self.names) < 2:
            raise InputError(f"At least two classes are needed. Received {len(self.names)}.")
        self.index = NameIndex(self.names, "class")
        self.texts = self._by_class({**stated.texts, **(texts or {})})
        self.embeddings, self.rules = dict(embeddings or {}), dict[str, Rule]()
        self.prompts, self.text_models = words.checked_prompts(prompts), dict(text_models or {})
        for name, text in self._by_class({**stated.rules, **(rules or {})}).items():
            with about(name):
                self.rules[name] = Rule(text)
        edges = graph.edges if isinstance(graph, LabelGraph) else graph
        self.graph = None if edges is None else LabelGraph(edges, self.names)
        check_limit("rules", len(self.rules))
        if self.rules and (stated.attribute_names or not self.embeddings):
            groups = self.graph.nodes[len(self) :] if self.graph else ()
            stated, parents = with_facts(stated, self.names, self.rules, groups)
            if self.graph and parents:
                self.graph = LabelGraph([*self.graph.edges, *parents], self.names)
        self.attributes, self.attribute_names = stated.values, stated.attribute_names
        self.has_attributes = bool(self.attribute_names)
        if not self.has_attributes and self.embeddings:
            self.attributes = next(iter(self.embeddings.values()))
            self.attribute_names = tuple(map(str, range(self.attributes.shape[1])))
        self.known = ~np.isnan(self.attributes)
        if not self.known.all():
            has_kin = self.graph or self.embeddings
            self.attributes = blanks.filled(self.attributes, self._kinship if has_kin else None)

    def _by_class(self, values: Mapping[str, str]) -> dict[str, str]:
        return {self.names[self.index[str(name)]]: value for name, value in values.items()}

    def _kinship(self, labels: np.ndarray, others: np.ndarray) -> np.ndarray:
        """How alike classes are in all but their attributes."""
        centred = [values - values[others].mean(axis=0) for values in self.embeddings.values()]
        total: Any = sum(values[labels] @ values[others].T for values in centred)
        return total + (self.graph.kinship(labels, others) if self.graph else 0)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Classes: {self.contents}: {listing(self.names)}>"

    @property
    def contents(self) -> str:
        """Such as `20 classes, described by 85 attributes, 3 rules`."""
        counts = {
            "attribute": len(self.attribute_names) if self.has_attributes else 0,
            "sentence": len(self.texts),
            "rule": len(self.rules),
            "graph edge": len(self.graph.edges) if self.graph else 0,
        }
        forms = [counted(count, form) for form, count in counts.items() if count]
        forms = forms if self.has_attributes else ["names", *forms]
        return f"{len(self):,} classes, described by {', '.join(forms)}"

    def replace(self, **changes: Any) -> Classes:
        """With other values for some of the constructor's arguments."""
        return Classes(**self._arguments() | changes)

    def _arguments(self) -> dict[str, Any]:
        return {
            "names": self.names,
            "attributes": self.given if self.has_attributes else None,
            "attribute_names": self.attribute_names if self.has_attributes else None,
            "graph": self.graph,
            "texts": self.texts,
            "rules": {name: rule.text for name, rule in self.rules.items()},
            "prompts": self.prompts,
            "embeddings": self.embeddings,
            "text_models": self.text_models,
        }

    def with_graph(self, graph: Any) -> Classes:
        """`graph` is edges or None, or a word: `none`, `flat`, or `auto` for the present one."""
        if isinstance(graph, str):
            flat = LabelGraph.flat(self.names) if graph == "flat" else None
            graph = {"auto": self.graph, "none": None, "flat": flat}[graph]
        return self.replace(graph=graph)

    def embedded(self, source: Source) -> Classes:
        """With the names and sentences embedded, as far as a model of such features reads them."""
        view = source.worded_view
        models = [view[1].text_model] if view else []
        needs_sentences = not source.text and (self.texts or not (self.has_attributes or view))
        has_view = all(model.backbone in self.embeddings for model in models)
        if self.prompts and not (models or needs_sentences):
            raise InputError("A prompt is for names, and a model of these classes reads none.")
        if has_view and len(self.embeddings) >= len(models) + bool(needs_sentences):
            return self
        if needs_sentences:
            models.append(Source(backbone=language.usual_text_model(self.wording)))
        embeddings, found = words.embed_classes(self.names, self.texts, models, self.prompts)
        words.warn_of_equals(self.names, embeddings)
        return self.replace(embeddings=embeddings, text_models=found)

    @property
    def wording(self) -> list[str]:
        """Each class's sentence, or else its name."""
        return [self.texts.get(name) or words.spoken(name) for name in self.names]

    def as_vague_as(self, labels: np.ndarray, models: np.ndarray) -> Classes:
        """For a fold: with as little known of each of `labels` as of its match in `models`."""
        if self.known[models].all():
            return self
        given = self.given
        for label, model in zip(labels, models, strict=True):
            if self.names[model] in self.rules:
                given[label] = blanks.striking_facts(
                    self.attributes, self.known[model].sum(), label
                )
            else:
                given[label, ~self.known[model]] = np.nan
        return self.replace(attributes=given, rules=None)

    @property
    def given(self) -> np.ndarray:
        """The attributes as they were given, with NaN for what is unknown."""
        return np.where(self.known, self.attributes, np.float32(np.nan))

    @property
    def described(self) -> np.ndarray:
        """`[classes]`: how much of a whole description each has, from 0 to 1."""
        if not self.has_attributes:
            return np.ones(len(self))
        has_words = np.array([name in self.texts or name in self.rules for name in self.names])
        return np.maximum(np.sqrt(self.known.mean(axis=1)), _TEXT_SHARE * has_words)

    @functools.cached_property
    def attribute_index(self) -> NameIndex:
        return NameIndex(self.attribute_names, "attribute")

    @property
    def nodes(self) -> Sequence[str]:
        """The classes, and then any parents."""
        return self.graph.nodes if self.graph else self.names

    @functools.cached_property
    def node_index(self) -> NameIndex:
        return NameIndex(self.nodes, "class")

    def beneath(self, name: str) -> np.ndarray:
        """`[classes]`: the class of this name, or the classes beneath this node of the graph."""
        node = self.node_index.find(name)
        if node is None:
            hint = suggestion(name, [*self.attribute_names, *self.nodes], cutoff=0.4, count=3)
            raise InputError(f"There is no attribute, class or parent {name!r}.{hint}")
        if self.graph is None:
            return np.arange(len(self)) == node
        return self.graph.lineages[:, [node]].toarray()[:, 0] > 0

    def require_evidence(self, has_rows: np.ndarray) -> None:
        if len(blank := np.flatnonzero(~has_rows & (self.described == 0))):
            names = listing(self.names[label] for label in blank)
            raise InputError(f"A class needs a description or examples, and {names} has neither.")

    def with_classes_of(self, labels: Any) -> Classes:
        """Adds, with no description, each name among `labels` that is not a class's."""
        names = label_rule.new_names(labels, self.names, self.index)
        if not names:
            return self
        if self.has_attributes:
            _log.warning(
                "Known by examples alone, as they have no description: %s.", listing(names)
            )
        else:
            _log.warning("New classes, as the list lacks them: %s.", listing(names))
        return self.extended(names)

    def extended(
        self,
        names: Iterable[str],
        attributes: Any = None,
        parents: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Classes:
        """These classes, then new ones. A data frame or a Series is matched by its labels."""
        names = [names] if isinstance(names, str) else [str(name) for name in names]
        if taken := [name for name in names if self.index.find(name) is not None]:
            raise InputError(f"The model already has {listing(taken)}.")
        columns = self.attribute_names if self.has_attributes else ()
        added = read_statements(attributes, names, columns, fitted=True)
        texts = added.texts
        if texts and not self.embeddings:
            _log.warning("Passed over the new descriptions, as the model was trained with none.")
            texts = {}
        embeddings, _ = words.embed_classes(names, texts, self.text_models.values(), self.prompts)
        classes = self.replace(
            names=[*self.names, *names],
            attributes=np.vstack([self.given, added.values]) if columns else None,
            graph=self._edges_with(names, parents or {}),
            texts=self.texts | texts,
            rules={name: rule.text for name, rule in self.rules.items()} | added.rules,
            embeddings={k: np.vstack([v, embeddings[k]]) for k, v in self.embeddings.items()},
        )
        words.warn_of_equals(classes.names, classes.embeddings, start=len(self))
        classes.attributes[: len(self)] = self.attributes  # What stood in for the unknown stays.
        return classes

    def _edges_with(
        self, names: Sequence[str], parents: Mapping[str, str | Sequence[str]]
    ) -> list[Edge] | None:
        if self.graph is None:
            if any(parents.values()):
                raise InputError("Parents were given, but the model was trained with no graph.")
            return None
        nodes, children = NameIndex(self.graph.nodes, "graph node"), NameIndex(names, "new class")
        if taken := [name for name in names if nodes.find(name) is not None]:
            raise InputError(f"The model's graph already has a group called {listing(taken)}.")
        return self.graph.edges + [
            (self.graph.nodes[nodes[parent]], names[children[child]])
            for child, above in parents.items()
            for parent in ([above] if isinstance(above, str) else above)
        ]

    def encode(self, labels: Any) -> np.ndarray:
        """Labels as positions `[rows]`, by the rule of `common.data.labels`."""
        return label_rule.encode(labels, self.names, self.index)

    def get_config(self) -> dict[str, Any]:
        return class_config.config_of(
            self._arguments() | {"attributes": self.attributes}, self.known
        )

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Classes:
        classes = cls(**class_config.arguments_of(config))
        classes.known = class_config.known_of(config, classes.known)
        return classes
