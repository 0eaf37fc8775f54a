"""A user's own folder: its files by name, and which of them describe the classes."""

import re
from pathlib import Path

from common.errors import InputError, listing
from common.files import is_hidden
from common.names import plain
from common.readers import class_table
from common.readers.tables.formats import JSON, SUFFIXES, TEXTS
from common.reading import Reading

_USUAL_SUFFIXES = (".csv", ".tsv", ".xlsx")
_NAME_LISTS = "(class )?names"


class Folder:
    """Finds files by name, and remembers which were used."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self.unused = sorted(entry for entry in path.iterdir() if not is_hidden(entry))

    def copy(self) -> Folder:
        """To look into without a word."""
        other = Folder(self.path, self.reading.afresh())
        other.unused = list(self.unused)
        return other

    def matching(self, pattern: str, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
        """The unused files whose stem, in plain form, matches `pattern`."""
        return [
            path
            for path in self.unused
            if path.suffix.lower() in suffixes and re.fullmatch(pattern, plain(path.stem))
        ]

    def take(self, *patterns: str, suffixes: tuple[str, ...] = SUFFIXES) -> Path | None:
        """The one file for the first pattern that matches any."""
        for pattern in patterns:
            found = self.matching(pattern, suffixes)
            found = [path for path in found if path.suffix.lower() not in JSON] or found
            found = [path for path in found if path.suffix.lower() in _USUAL_SUFFIXES] or found
            if len(found) > 1:
                raise InputError(
                    f"{self.path} has {listing(p.name for p in found)}. Keep only one."
                )
            if found:
                self.unused.remove(found[0])
                return found[0]
        return None

    def take_graph(self) -> Path | None:
        return self.take("graph", r".*parent.child")

    def pass_over_the_rest(self) -> None:
        for path in sorted(self.unused, key=lambda path: path.suffix == ".txt"):
            self.reading.pass_over(f"{path.name}/" if path.is_dir() else path.name, "not used")


def has_class_table(path: Path) -> bool:
    return bool(
        Folder(path, Reading()).matching(rf"classes|{_NAME_LISTS}|.*(attribute|predicate).*")
    )


def read_classes(folder: Folder, labels: set[str]) -> tuple[class_table.ClassFile, Path]:
    has_table = folder.matching("attributes", tuple(set(SUFFIXES) - {".txt"}))
    if folder.matching("classes", TEXTS) and not has_table:
        candidates = folder.matching(r"(?!.*(parent.child|graph)).*", TEXTS)
        matrices = [path for path in candidates if class_table.is_bare_matrix(path)]
        if matrices:
            folder.unused = [path for path in folder.unused if path not in matrices]
            classes = folder.take("classes", suffixes=TEXTS) or folder.path
            names = folder.take("attributes", "predicates", "attribute names", suffixes=TEXTS)
            table, path = class_table.read_lists_and_matrix(
                classes, names, matrices, folder.reading
            )
            folder.unused += [other for other in matrices if other != path]
            return table, path
    found = folder.take("attributes", "classes", r".*attribute.*", _NAME_LISTS)
    if found is None:
        raise InputError(
            f"{folder.path} has no attributes.csv (or such a table), nor att_splits.mat."
        )
    return class_table.read_class_table(found, folder.reading, labels), found
