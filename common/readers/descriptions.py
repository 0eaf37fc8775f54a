"""Other descriptions of a data set's classes, in place of its own."""

from pathlib import Path

import pandas as pd

from common.data.classes import Classes
from common.errors import InputError, about, counted, listing
from common.names import NameIndex
from common.readers.class_table import read_class_table
from common.readers.matfile import MatFile
from common.reading import Reading


def redescribed(classes: Classes, path: Path, reading: Reading) -> Classes:
    """From a class table, or from a splits file's `att`. Classes are matched by name."""
    if path.suffix.lower() == ".mat":
        file = MatFile(path, ["allclasses_names", "att"])
        names = file.texts("allclasses_names") if "allclasses_names" in file else classes.names
        table = pd.DataFrame(file.matrix("att", len(names), "classes"), names).rename(columns=str)
        reading.read(path, counted(table.shape[1], "attribute"))
    else:
        table = read_class_table(path, reading, classes.names).attributes
    with about(path):
        index = NameIndex(table.index, "class")
        if missing := [name for name in classes.names if index.find(name) is None]:
            raise InputError(f"It lacks {listing(missing)}.")
        rows = [index[name] for name in classes.names]
        for name in table.index.delete(rows):
            reading.pass_over(name, "not a class of the data", path)
        return Classes(classes.names, table.iloc[rows].set_axis(classes.names), graph=classes.graph)
