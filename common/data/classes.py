"""What is known about the classes without any example: names, attributes and a graph."""

from __future__ import annotations

import base64
import functools
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from common.data import labels as label_rule
from common.data.alignment import headers, in_column_order, in_name_order
from common.data.arrays import as_matrix, check_finite
from common.data.graph import Edge, LabelGraph
from common.errors import InputError, listing, suggestion
from common.limits import check_limit
from common.names import NameIndex

_log = logging.getLogger("gzsl")


class Classes:
    """All classes, seen and unseen. A label is a position in `names`.

    Args:
        names: One name for each class.
        attributes: `[classes, attributes]`, an array or a data frame. A row of NaN is a class
            with no description, which then needs examples.
        attribute_names: By default the data frame's columns, or the column numbers.
        graph: (parent, child) pairs by name, or a `LabelGraph`.
    """

    def __init__(
        self,
        names: Iterable[object],
        attributes: Any,
        attribute_names: Sequence[str] | None = None,
        graph: LabelGraph | Iterable[Edge] | None = None,
    ) -> None:
        self.names = tuple(map(str, names))
        check_limit("classes", len(self.names))
        attributes = in_name_order(attributes, self.names)
        if attribute_names is not None and set(attribute_names) == set(headers(attributes) or ()):
            attributes = in_column_order(
                attributes, attribute_names, len(attribute_names), "attribute"
            )
        with np.errstate(over="ignore"):
            self.attributes = np.array(as_matrix(attributes, "attributes"), np.float32, order="C")
        count, width = self.attributes.shape
        check_limit("attributes", width)
        self.known = ~np.isnan(self.attributes)
        if (self.known.any(axis=1) != self.known.all(axis=1)).any():
            check_finite(self.attributes, "attributes")
        if not self.known.all():
            usual = self.attributes[self.known.all(axis=1)].mean(axis=0) if self.known.any() else 0
            self.attributes = np.where(self.known, self.attributes, usual).astype(np.float32)
        check_finite(self.attributes, "attributes")
        if count != len(self.names):
            raise InputError(f"There are {len(self.names)} names for {count} rows of attributes.")
        if count < 2:
            raise InputError(f"At least two classes are needed. Received {count}.")
        if attribute_names is None:
            attribute_names = headers(attributes) or [str(n) for n in range(width)]
        self.attribute_names = tuple(attribute_names)
        if len(self.attribute_names) != width:
            raise InputError(f"There are {len(attribute_names)} names for {width} attributes.")
        self.index = NameIndex(self.names, "class")
        edges = graph.edges if isinstance(graph, LabelGraph) else graph
        self.graph = None if edges is None else LabelGraph(edges, self.names)

    def __len__(self) -> int:
        return len(self.names)

    def with_graph(self, graph: Any) -> Classes:
        """`graph` is edges or None, or a word: `none`, `flat`, or `auto` for the present one."""
        if isinstance(graph, str):
            graph = (
                LabelGraph.flat(self.names)
                if graph == "flat"
                else {"auto": self.graph, "none": None}[graph]
            )
        return Classes(self.names, self.given, self.attribute_names, graph)

    @property
    def given(self) -> np.ndarray:
        """The attributes as they were given, with NaN for what is unknown."""
        return np.where(self.known, self.attributes, np.float32(np.nan))

    @property
    def described(self) -> np.ndarray:
        """`[classes]`: the share of each one's description that is known."""
        return self.known.mean(axis=1)

    @functools.cached_property
    def attribute_index(self) -> NameIndex:
        return NameIndex(self.attribute_names, "attribute")

    def beneath(self, name: str) -> np.ndarray:
        """`[classes]`: the class of this name, or the classes beneath this node of the graph."""
        nodes = self.graph.nodes if self.graph else self.names
        node = NameIndex(nodes, "class").find(name)
        if node is None:
            hint = suggestion(name, [*self.attribute_names, *nodes], cutoff=0.4, count=3)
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
        _log.warning(
            "Known by their examples alone, as they have no description: %s.", listing(names)
        )
        return self.extended(names, np.full((len(names), len(self.attribute_names)), np.nan))

    def subset(self, mask: np.ndarray) -> Classes:
        """Some of the classes, with the part of the graph that lies above them."""
        names, edges = [name for name, kept in zip(self.names, mask, strict=True) if kept], None
        if self.graph:
            above = {self.graph.nodes[n] for n in self.graph.lineages[np.flatnonzero(mask)].indices}
            edges = [edge for edge in self.graph.edges if edge[1] in above] or None
        return Classes(names, self.attributes[mask], self.attribute_names, edges)

    def extended(
        self,
        names: Iterable[str],
        attributes: Any,
        parents: Mapping[str, str | Sequence[str]] | None = None,
    ) -> Classes:
        """These classes, then new ones. A data frame or a Series is matched by its labels."""
        names = [names] if isinstance(names, str) else [str(name) for name in names]
        if taken := [name for name in names if self.index.find(name) is not None]:
            raise InputError(f"The model already has {listing(taken)}.")
        width = len(self.attribute_names)
        attributes = in_column_order(attributes, self.attribute_names, width, "attribute")
        added = np.asarray(as_matrix(in_name_order(attributes, names), "attributes"))
        if added.shape[1] != self.attributes.shape[1]:
            raise InputError(
                f"The new classes have {added.shape[1]} attributes, "
                f"and the model's have {self.attributes.shape[1]}."
            )
        classes = Classes(
            [*self.names, *names],
            np.vstack([self.given, added]),
            self.attribute_names,
            self._edges_with(names, parents or {}),
        )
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

    def lookalikes(self, seen: np.ndarray) -> list[tuple[str, ...]]:
        """Groups of classes whose attributes differ in nothing that varies among the `seen`."""
        varying = self.attributes[:, np.ptp(self.attributes[seen], axis=0) > 0] + 0.0  # no -0.0
        groups: dict[bytes, list[str]] = defaultdict(list)
        for label in np.flatnonzero(self.described):
            groups[varying[label].tobytes()].append(self.names[label])
        return [tuple(group) for group in groups.values() if len(group) > 1]

    def warn_of_lookalikes(self, seen: np.ndarray, among: Collection[str] | None = None) -> None:
        """Names the groups of `lookalikes`, or only those with a class that is `among`."""
        groups = [g for g in self.lookalikes(seen) if among is None or set(g) & set(among)]
        if groups:
            _log.warning(
                "Attributes cannot tell these classes apart, as they differ in none that varies "
                "among the seen classes: %s%s.",
                "; ".join(map(listing, groups[:10])),
                f"; and {len(groups) - 10} more groups" if len(groups) > 10 else "",
            )

    def get_config(self) -> dict[str, Any]:
        mask = base64.b64encode(np.packbits(self.known).tobytes()).decode()
        return ({} if self.known.all() else {"known": mask}) | {
            "names": list(self.names),
            "attributes": base64.b64encode(self.attributes.astype("<f4").tobytes()).decode(),
            "attribute_names": list(self.attribute_names),
            "graph": self.graph and [list(edge) for edge in self.graph.edges],
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Classes:
        attributes = np.frombuffer(base64.b64decode(config["attributes"]), "<f4")
        classes = cls(
            config["names"],
            attributes.reshape(len(config["names"]), -1),
            config["attribute_names"],
            config["graph"] and [(parent, child) for parent, child in config["graph"]],
        )
        if "known" in config:
            bits = np.unpackbits(np.frombuffer(base64.b64decode(config["known"]), np.uint8))
            classes.known = bits[: attributes.size].reshape(classes.attributes.shape) > 0
        return classes
