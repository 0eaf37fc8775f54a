"""What is known about the classes without any example: names, attributes and a graph."""

from __future__ import annotations

import base64
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from common.data import labels as label_rule
from common.data.alignment import headers, in_column_order, in_name_order
from common.data.arrays import as_matrix, check_finite
from common.data.graph import Edge, LabelGraph
from common.errors import InputError, listing
from common.limits import check_limit
from common.names import NameIndex

_log = logging.getLogger("gzsl")


class Classes:
    """All classes, seen and unseen. A label is a position in `names`.

    Args:
        names: One name for each class.
        attributes: `[classes, attributes]`, an array or a data frame.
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

    def with_graph(self, graph: LabelGraph | Iterable[Edge] | None) -> Classes:
        return Classes(self.names, self.attributes, self.attribute_names, graph)

    def extended(
        self,
        names: Sequence[str],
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
        return Classes(
            [*self.names, *names],
            np.vstack([self.attributes, added]),
            self.attribute_names,
            self._edges_with(names, parents or {}),
        )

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
        for name, description in zip(self.names, varying, strict=True):
            groups[description.tobytes()].append(name)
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
        return {
            "names": list(self.names),
            "attributes": base64.b64encode(self.attributes.astype("<f4").tobytes()).decode(),
            "attribute_names": list(self.attribute_names),
            "graph": self.graph and [list(edge) for edge in self.graph.edges],
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Classes:
        attributes = np.frombuffer(base64.b64decode(config["attributes"]), "<f4")
        return cls(
            config["names"],
            attributes.reshape(len(config["names"]), -1),
            config["attribute_names"],
            config["graph"] and [(parent, child) for parent, child in config["graph"]],
        )
