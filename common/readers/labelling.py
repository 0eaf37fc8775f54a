"""What a file's label means: a class's name, an id, a position, no label, or a mistake."""

import dataclasses
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from common.data.classes import Classes
from common.data.labels import new_names
from common.errors import InputError, about, listing, suggestion
from common.names import label_form, plain
from common.numerals import is_unknown

Ids = Mapping[str, str]  # the name of the class that each id stands for
SEVERAL_LABELS = (
    "Several labels a row are not supported. Give each row one class, in one column. If a "
    "combination is a class of its own, list it among the classes."
)
_NO_LABEL = ("", "-1", "unlabelled", "unlabeled")


@dataclasses.dataclass(frozen=True)
class Labelling:
    """The classes that labels refer to. Without `classes`, the labels themselves are the classes.

    Attributes:
        ids: Each way, other than by name, in which the classes are known.
        new: How many of the labels may be new classes: `some` beside a list that came with the
            rows, `all` among examples for a run, and `none` among rows that test it.
    """

    classes: Classes | None = None
    ids: Sequence[Ids] = ()
    new: Literal["some", "all", "none"] = "some"

    def __post_init__(self) -> None:
        keyed = [{label_form(key): name for key, name in ids.items()} for ids in self.ids if ids]
        object.__setattr__(self, "ids", keyed)

    def is_name(self, label: str) -> bool:
        return self.classes is not None and label_form(label) in self.classes.index.plain_forms

    def knows(self, label: str) -> bool:
        return self.is_name(label) or any(label_form(label) in ids for ids in self.ids)

    def is_blank(self, label: str) -> bool:
        """`unknown` or `NA` could be a class, unless the user listed the classes without it."""
        says_none = plain(label) in _NO_LABEL or (self.classes is not None and is_unknown(label))
        return says_none and not (label and self.knows(label))

    def resolve(self, labels: Mapping[str, str]) -> tuple[Classes, dict[str, int], Ids]:
        """All the classes, each label's position among them, and the ids for a run to keep.

        Args:
            labels: The distinct labels, each with the place where it first stands.
        """
        self._refuse_several(labels)
        if self.classes is None:
            first = {label_form(label): label for label in reversed(list(labels))}
            classes = Classes(label for label in labels if first[label_form(label)] == label)
            return classes, {label: classes.index[label] for label in labels}, {}
        ids = self._ids_among(labels, self.classes)
        names = {label: ids.get(label_form(label), label) for label in labels}
        self._check_new({name: labels[label] for label, name in names.items()}, self.classes)
        classes = self.classes.with_classes_of(list(names.values()))
        kept = ids or next((ids for ids in self.ids if all(map(_is_whole, ids))), {})
        return classes, {label: classes.index[name] for label, name in names.items()}, kept

    def _ids_among(self, labels: Mapping[str, str], classes: Classes) -> Ids:
        """The ids that the labels are, if they are not all names."""
        strangers = {label_form(label) for label in labels if not self.is_name(label)}
        if not strangers:
            return {}
        ids = max(self.ids, key=lambda ids: len(strangers & ids.keys()), default={})
        if strangers & ids.keys():
            return ids
        if self.new != "some" or any(all(map(_is_whole, ids)) for ids in self.ids):
            return {}
        counts = [{str(n): name for n, name in enumerate(classes.names, at)} for at in (0, 1)]
        fitting = [ids for ids in counts if set(map(label_form, labels)) <= ids.keys()]
        if len(fitting) > 1 or (fitting and any(map(self.is_name, labels))):
            raise InputError(
                f"{next(iter(labels.values()))}: the labels {listing(sorted(labels))} do not show "
                "which classes they count. Give the class table an 'id' column, or in a list "
                "put each name's number in front of it."
            )
        return fitting[0] if fitting else {}

    def _check_new(self, names: Mapping[str, str], classes: Classes) -> None:
        new = [name for name in names if not self.is_name(name)]
        if new and self.new == "none":
            raise InputError(
                f"{names[new[0]]}: the run has no class {listing(new)}."
                f"{suggestion(new[0], classes.names)} Add it with gzsl update, or leave it out."
            )
        are_numbered = any(map(_is_whole, classes.names))
        for name, place in names.items():
            with about(place):
                new_names([name], classes.names, classes.index)
                if name in new and _is_whole(name) and not are_numbered:
                    raise InputError(
                        f"No class has the number {name}. Label the rows by name, or give each "
                        "class its 'id' in the class table."
                    )
        if new and len(new) == len(names) and self.new == "some":
            raise InputError(
                f"{names[new[0]]}: none of {listing(new)} is among the listed classes, "
                f"{listing(classes.names)}. List them too if they are classes. If they are not, "
                "name a table's labels with --label_column, or leave photos loose."
            )

    def _refuse_several(self, labels: Mapping[str, str]) -> None:
        """Such a label falls into parts that are all classes, or all parts of other labels too."""
        parts = {label: _parts(label) for label in labels}
        uses = Counter(part for each in parts.values() for part in each)
        for label, each in parts.items():
            are_classes = all(uses[part] > 1 or self.knows(part) for part in each)
            are_words = " " in label and all(map(self.knows, label.split()))
            if ((len(each) > 1 and are_classes) or are_words) and not self.knows(label):
                raise InputError(f"{labels[label]} has {label!r}. {SEVERAL_LABELS}")


def _parts(label: str) -> Collection[str]:
    """Parted as Label Studio, Python's lists and people part them."""
    listed = re.fullmatch(r'(\{"choices": ?)?\[(.*)\]\}?', label)
    parts = re.split(r"#(?=\w)|[|;,]", listed[2] if listed else label)
    return {plain(part.strip(" '\"")) for part in parts} - {""}


def _is_whole(label: str) -> bool:
    return bool(re.fullmatch(r"-?\d+", plain(label)))
