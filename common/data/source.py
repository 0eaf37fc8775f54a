"""Where features come from, so that a model can check what it is given later."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from common.data.columns import Columns
from common.errors import InputError

# What format 1 did to every photo, and so did not record.
_FORMAT_1_STEPS = {"stretch": False, "interpolation": "bilinear", "pooling": "class_token"}
# What format 2 did to every text.
_FORMAT_2_TEXT = {"length": 256, "padding": None, "lower": False, "pooling": "mean"}
_FORMAT_2_SIGLIP_TEXT = {"length": 64, "padding": 1, "lower": True, "pooling": "own"}


@dataclasses.dataclass(frozen=True)
class Source:
    """Each attribute is None where it is unknown.

    Attributes:
        feature_names: The headers of the feature columns.
        backbone: The pretrained model with which gzsl turned photos or texts into the features.
        preprocessing: How it prepared them, and pooled the output.
        weights: A digest of that backbone's weights.
        feature_file: The stem of a benchmark's feature file.
        views: Where each row joins several views side by side, the width and source of each.
        text: Whether the rows were texts.
        revision: The backbone's commit on the hub.
        place: Where the backbone is now, if it has moved.
        cosine_scale: Where names can be embedded beside these features, what makes log-odds of
            their cosines.
        columns: Those of the table that the rows came from.
        class_ids: The class that each id stood for, among its labels or in its class table.
    """

    feature_names: Sequence[str] | None = None
    backbone: str | None = None
    preprocessing: dict[str, Any] | None = None
    weights: str | None = None
    feature_file: str | None = None
    views: tuple[tuple[int, Source], ...] = ()
    text: bool = False
    revision: str | None = None
    place: str | None = None
    cosine_scale: float | None = None
    columns: Columns = dataclasses.field(default_factory=Columns, compare=False)
    class_ids: Mapping[str, str] = dataclasses.field(default_factory=dict, compare=False)

    @classmethod
    def joined(cls, views: Sequence[tuple[int, Source]]) -> Source:
        if len(views) == 1:
            return views[0][1]
        names = ("backbone", "weights", "feature_file")
        values = {name: [getattr(source, name) for _, source in views] for name in names}
        known: dict[str, Any] = {k: " + ".join(parts) for k, parts in values.items() if all(parts)}
        return cls(**known, views=tuple(views))

    def view_widths(self, width: int) -> list[int]:
        return [size for size, _ in self.views] or [width]

    @property
    def worded_view(self) -> tuple[slice, Source] | None:
        """The columns, if any, that lie in a space where names can be embedded too."""
        start = 0
        for width, view in self.views or [(0, self)]:
            if view.text or view.cosine_scale:
                return slice(start, start + width or None), view
            start += width
        return None

    @property
    def text_model(self) -> Source:
        """The model that embeds names beside the features of this worded view."""
        if self.text:
            return self
        return Source(
            backbone=self.backbone, weights=self.weights, revision=self.revision, place=self.place
        )

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Source:
        views = tuple((width, cls.from_config(view)) for width, view in config.get("views", ()))
        read = {"views": views, "columns": Columns.of(**config.get("columns", {}))}
        source = cls(**{**config, **read})
        return source if "cosine_scale" in config else source._from_format_2()

    def _from_format_2(self) -> Source:
        if self.text:
            return dataclasses.replace(
                self.of_format_2_texts(str(self.backbone)), weights=self.weights, cosine_scale=20.0
            )
        scale = 117.0 if not self.views and _is_named_siglip(self.backbone or "") else None
        steps = self.preprocessing and _FORMAT_1_STEPS | self.preprocessing
        return dataclasses.replace(self, preprocessing=steps, cosine_scale=scale)

    @classmethod
    def of_format_2_texts(cls, backbone: str) -> Source:
        steps = _FORMAT_2_SIGLIP_TEXT if _is_named_siglip(backbone) else _FORMAT_2_TEXT
        return cls(
            backbone=backbone, preprocessing=steps | {"prefix": "", "whole": False}, text=True
        )

    def moved(self, places: Mapping[str, str]) -> Source:
        """With each backbone at the place that `places` has for its weights, if any."""
        views = tuple((width, view.moved(places)) for width, view in self.views)
        if self.weights not in places:
            return dataclasses.replace(self, views=views)
        return dataclasses.replace(self, place=places[str(self.weights)], revision=None)

    def completed_by(self, other: Source) -> Source:
        """With `other`'s value wherever this one knows none."""
        known = {name: value for name, value in vars(self).items() if value}
        return dataclasses.replace(other, **known)

    def require_same(self, other: Source) -> None:
        """Refuses `other` features that are known to be of another kind than these."""
        if self.feature_file and self.feature_file == other.feature_file:
            return
        ours, theirs = self._maker(other), other._maker(self)
        if ours and theirs and ours != theirs:
            raise InputError(
                f"The run was trained on features from {ours}, and these are from {theirs}. "
                "They would give meaningless answers: make them in the same way, or train again."
            )

    def _maker(self, other: Source) -> str | None:
        """What made these features, in the words that show any difference from `other`."""
        if not self.backbone:
            # Nobody can repeat xlsa17's ResNet-101. Another file may be from any backbone.
            comparable = other.feature_file or self.feature_file == "res101"
            return f"{self.feature_file}.mat" if self.feature_file and comparable else None
        if self.weights and other.weights:
            if self.weights != other.weights:
                return f"{self.backbone} with the weights {self.weights}"
        elif self.backbone != other.backbone:
            return self.backbone
        steps = {} if self.text else self.preprocessing or {}
        told = {name: steps.get(name) for name in ("crop", "size", "mean", "deviation")}
        return f"photos prepared with {told}" if steps else None


def _is_named_siglip(backbone: str) -> bool:
    """Format 2 went by the name."""
    return "siglip" in PurePath(backbone).name.lower()
