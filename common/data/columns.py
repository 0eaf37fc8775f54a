"""What a table's columns are, as the user said it or a run found it."""

import dataclasses
from collections.abc import Sequence


@dataclasses.dataclass(frozen=True)
class Columns:
    """Headers. Where one is not given, the reader looks for the column.

    Attributes:
        text: Joined in this order.
    """

    label: str | None = None
    text: tuple[str, ...] = ()
    photo: str | None = None
    ignored: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        label: str | None = None,
        text: str | Sequence[str] | None = None,
        photo: str | None = None,
        ignored: str | Sequence[str] | None = None,
    ) -> Columns:
        """From flags, arguments or a saved run."""
        texts = [text] if isinstance(text, str) else text
        others = ignored.split(",") if isinstance(ignored, str) else ignored
        return cls(label or None, tuple(texts or ()), photo or None, tuple(others or ()))

    @property
    def used(self) -> list[str]:
        return list(filter(None, (self.label, *self.text, self.photo)))

    def __bool__(self) -> bool:
        return bool(self.used or self.ignored)
