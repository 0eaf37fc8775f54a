import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from common import InputError, load_dataset
from common.data.folder import read_attributes, read_graph
from common.data.numbers import parse_number
from tests import support

CLEAN = "class,size,fur\nNA,1.5,0\nNone,-2,1\n007,1234.25,0\nÉlan,0.5,1\n"
NAMES, VALUES = ["NA", "None", "007", "Élan"], [[1.5, 0], [-2, 1], [1234.25, 0], [0.5, 1]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.DataFrame(VALUES, pd.Index(NAMES, name="class"), ["size", "fur"])
VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "grouped thousands": EUROPEAN.replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": EUROPEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": f"Animals, 2020\n\n{CLEAN}",
    "padded title": f"Animals,,\n,,\n{CLEAN}",
    "sep line": f"sep=;\n{EUROPEAN}",
    "empty rows": CLEAN.replace("\nNone", "\n\n,,\n  \nNone") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "pandas index": FRAME.reset_index().to_csv(),
    "pandas index, saved twice": FRAME.reset_index()
    .rename_axis("Unnamed: 0")
    .reset_index()
    .to_csv(),
    "names as an unnamed index": FRAME.rename_axis(None).to_csv(),
    "stray spaces and capitals": CLEAN.replace(",", " , ").replace("class", " Class"),
    "another name for the first column": CLEAN.replace("class", "animal"),
    "yes and no": CLEAN.replace(",0\n", ",no\n").replace(",1\n", ",Yes\n"),
    "a column of notes": FRAME.assign(Remarks=["checked", "", "see p. 2", ""]).to_csv(),
    "typographic minus": CLEAN.replace("-", "−"),
}


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, variant):
    table, _ = read_attributes(saved(tmp_path / "a.csv", VARIANTS[variant]))
    assert (list(table.index), list(table), table.to_numpy().tolist()) == (
        NAMES,
        ["size", "fur"],
        VALUES,
    )


def test_a_workbook_with_a_title_reads_as_the_clean_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "Animals"
    table, _ = read_attributes(tmp_path / "a.xlsx")
    assert (list(table.index), table.to_numpy().tolist()) == (NAMES, VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-2", ""), r"a\.csv, row 3, column 'size': The cell is empty"),
        (f"Title\n\n{CLEAN.replace('-2', 'NaN')}", "row 5, column 'size': 'NaN' is not a number"),
        (CLEAN.replace("fur", "notes").replace(",0", ","), "'notes': The cell is empty"),
        (CLEAN.replace("-2", "inf"), "row 3, column 'size'"),
        ('class,size\na,"1,234"\nb,2\n', "could be a fraction or thousands"),
        (EUROPEAN.replace("0,5", "0.5"), "does not use ',' as its decimal mark"),
        (CLEAN.replace("fur", "size"), "more than one column called 'size'"),
        (CLEAN.replace("1.5", "1,5"), "column 4 has no header"),
        (CLEAN.partition("\n")[2], "has no header"),
        (CLEAN + "Total,5,2\n", "'Total' row"),
        ("\n\n", "is empty"),
    ],
)
def test_an_ambiguous_or_faulty_table_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_attributes(saved(tmp_path / "a.csv", content))


@pytest.mark.parametrize(
    ("cell", "decimal", "value"),
    [
        ("12,5 %", ",", 0.125),
        ("1 234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("1E-2", None, 0.01),
    ],
)
def test_numbers_as_spreadsheets_write_them(cell, decimal, value):
    assert parse_number(cell, decimal) == value


def test_a_graph_may_have_a_title_and_its_columns_either_way_round(tmp_path):
    content = "Taxonomy, draft\nChild;Parent\ncat;pets, small\npets, small;\n"
    assert read_graph(saved(tmp_path / "g.csv", content)) == [("pets, small", "cat")]


names = st.text("abcXYZ0189 ,;\"'-é", min_size=1).map(str.strip).filter(bool)


@given(
    st.dictionaries(
        names, st.lists(st.floats(-1e6, 1e6, width=32), min_size=2, max_size=2), min_size=2
    ),
    st.sampled_from([",.", ";,", "\t."]),
)
def test_whatever_is_written_is_read_back(tmp_path_factory, rows, marks):
    text = io.StringIO()
    cells = ([name, *(repr(x).replace(".", marks[1]) for x in row)] for name, row in rows.items())
    csv.writer(text, delimiter=marks[0]).writerows([["class", "p", "q"], *cells])
    table, _ = read_attributes(saved(tmp_path_factory.mktemp("table") / "a.csv", text.getvalue()))
    assert list(table.index) == list(rows)
    np.testing.assert_array_equal(table, np.array(list(rows.values()), "f4"))


def test_a_folder_of_tables_gives_back_its_data_in_chunks_of_any_size(tmp_path, monkeypatch):
    monkeypatch.setattr("common.data.tables._CHUNK_CELLS", 100)
    assert load_dataset(support.write_folder(tmp_path)).fingerprint() == support.toy().fingerprint()


def test_spellings_are_one_class_unless_two_would_collide(tmp_path):
    saved(tmp_path / "attributes.csv", "class,a\npolar bear,1\nfox,2\n")
    saved(tmp_path / "samples.csv", "ID,Class,x\n7,Polar_Bear,1\n8,FOX,2\n")
    data = load_dataset(tmp_path)
    assert (data.train.labels.tolist(), data.source.feature_names) == ([0, 1], ["x"])
    saved(tmp_path / "attributes.csv", "class,a\npolar bear,1\nfox,2\nPolar Bear,3\n")
    with pytest.raises(InputError, match=r"row 2.*could be any of 'polar bear', 'Polar Bear'"):
        load_dataset(tmp_path)


def test_an_unknown_label_or_split_is_named_with_its_row(tmp_path):
    saved(tmp_path / "attributes.csv", "class,a\nzebra,1\nfox,2\n")
    saved(tmp_path / "samples.csv", "class,split,x\nfox,train,1\nzebr,train,2\n")
    with pytest.raises(InputError, match=r"row 3.*nearest name is 'zebra'"):
        load_dataset(tmp_path)
    saved(tmp_path / "samples.csv", "class,split,x\nfox,val,1\n")
    with pytest.raises(InputError, match=r"row 2.*not 'val'"):
        load_dataset(tmp_path)
