import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from common import InputError, load_dataset
from common.numerals import parse_number
from common.readers.charsets import read_text
from common.readers.class_table import read_class_table
from common.readers.graph_table import read_graph
from common.reading import Reading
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
    "Y and N": CLEAN.replace(",0\n", ",N\n").replace(",1\n", ",Y\n"),
    "x and blank": CLEAN.replace(",0\n", ",\n").replace(",1\n", ",x\n"),
    "ticks in short rows": CLEAN.replace(",0\n", "\n").replace(",1\n", ",✓\n"),
    "ticks and x": CLEAN.replace(",0\n", ",x\n").replace(",1\n", ",✓\n"),
    "spaces": CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "as R writes it": CLEAN.replace("class,", "").replace(",", " "),
    "an id column": FRAME.assign(id=[7, 3, 9, 4]).to_csv(),
    "id, then name": FRAME.rename_axis("name").reset_index().rename_axis("id").to_csv(),
    "No., then names": FRAME.rename_axis("animal").reset_index().rename_axis("No.").to_csv(),
    "a date": FRAME.assign(checked="01.02.2024").to_csv(),
    "a file name": FRAME.assign(example=["a.jpg", "b.jpg", "c.png", "d.jpg"]).to_csv(),
    "a column of totals": FRAME.assign(Total=FRAME.sum(axis=1)).to_csv(),
    "a grand total": CLEAN + "Grand Total,1234.25,2\n",
    "a total with a gap": CLEAN + "Total,,2\n",
    "an average": CLEAN + "Average,308.56,0.5\nMax,1234.25,1\n",
    "a group's total": CLEAN.replace("007", "Small total,-0.5,1\n007"),
    "a note beneath": CLEAN + "\nSource: Smith, Jones, and Lee, 2020\n",
    "notes beneath": CLEAN + "Sizes were measured in the spring,,\n* in metres,,\n",
    "groups above the header": CLEAN.replace("class,size,fur", "class,Body,\n,size,fur"),
    "units beneath the header": CLEAN.replace("fur\n", "fur\n,m,\n"),
    "typographic minus": CLEAN.replace("-", "−"),
}


def read_attributes(path):
    return read_class_table(path).attributes


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, variant):
    table = read_attributes(saved(tmp_path / "a.csv", VARIANTS[variant]))
    assert (list(table.index), list(table), table.to_numpy().tolist()) == (
        NAMES,
        ["size", "fur"],
        VALUES,
    )


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["лошадь", "тигр"]),
        ("cp1251", ["Волк", "fox"]),
        ("cp1252", ["crème brûlée", "São João"]),
        ("cp932", ["ライオン", "縞馬"]),
        ("gb18030", ["老虎", "狮子"]),
        ("utf-8", ["кот", "été"]),
    ],
)
def test_names_in_other_alphabets(tmp_path, encoding, names):
    content = "class;a;b\r\n" + "".join(f"{name};1,5;0\r\n" for name in names)
    assert list(read_attributes(saved(tmp_path / "a.csv", content.encode(encoding))).index) == names


@pytest.mark.parametrize("suffix", ["xls", "ods", "parquet", "txt", "npz"])
def test_other_formats_read_as_the_clean_table(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    if suffix == "xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("Animals")
        for row, cells in enumerate([["class", *FRAME], *FRAME.itertuples()]):
            for column, cell in enumerate(cells):
                sheet.write(row, column, cell)
        book.save(path)
    elif suffix == "npz":
        np.savez(path, names=NAMES, attributes=VALUES, attribute_names=["size", "fur"])
    elif suffix == "ods":
        FRAME.to_excel(path, engine="odf")
    else:
        {"parquet": FRAME.to_parquet, "txt": FRAME.to_csv}[suffix](path)
    pd.testing.assert_frame_equal(
        read_attributes(path), FRAME, check_dtype=False, check_names=False
    )


def test_merged_headers_and_a_hidden_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Animals"], ["class", "Body"], [None, *FRAME], *FRAME.itertuples()]:
        book.active.append(list(row))
    for cells in ("A1:C1", "A2:A3", "B2:C2"):
        book.active.merge_cells(cells)
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    table = read_attributes(tmp_path / "a.xlsx")
    pd.testing.assert_frame_equal(table, FRAME, check_dtype=False, check_names=False)


def test_sub_headings_that_repeat_take_their_groups_name(tmp_path):
    content = ",Size,,Speed,\nclass,min,max,min,max\na,1,2,3,4\nb,5,6,7,8\n"
    table = read_attributes(saved(tmp_path / "a.csv", content))
    assert list(table) == ["Size min", "Size max", "Speed min", "Speed max"]


def test_classes_that_only_sound_like_summaries_are_kept(tmp_path):
    content = "class,a,b\npoor,1,0\ngood,3,1\ntotal eclipse,0,1\naverage,2,1\nTotal,9,9\n"
    table = read_class_table(saved(tmp_path / "a.csv", content), labels=["total"]).attributes
    assert len(table) == 5


def test_a_doubtful_number_far_down_the_table_is_still_caught(tmp_path):
    content = "class;mass\n" + "".join(f"c{n};{n % 7}\n" for n in range(2000)) + "last;1.480\n"
    with pytest.raises(InputError, match=r"row 2002.*fraction or thousands"):
        read_attributes(saved(tmp_path / "a.csv", content))


def test_a_workbook_with_a_title_reads_as_the_clean_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "Animals"
    table = read_attributes(tmp_path / "a.xlsx")
    assert (list(table.index), table.to_numpy().tolist()) == (NAMES, VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-2", "big"), r"a\.csv, row 3, column 'size': 'big' is not a number"),
        (f"Title\n\n{CLEAN.replace('-2', '2x')}", "row 5, column 'size': '2x' is not a number"),
        (CLEAN.replace("-2", "inf"), "row 3, column 'size'"),
        ('class,size\na,"1,234"\nb,2\n', "could be a fraction or thousands"),
        (EUROPEAN.replace("0,5", "0.5"), "does not use ',' as its decimal mark"),
        (CLEAN.replace("fur", "size"), "more than one column called 'size'"),
        (CLEAN.replace("1.5", "1,5"), "column 4 has no header"),
        (CLEAN.partition("\n")[2], "has no header"),
        ("class;mass\na;1.480\nb;210\n", "could be a fraction or thousands"),
        ("class\tmass\na\t1.480\nb\t210\n", "could be a fraction or thousands"),
        ("horse,no,yes\ntiger,yes,no\nlion,no,no\n", "has no header"),
        ("horse,x,\ntiger,,x\nlion,x,x\n", "has no header"),
        ("horse,0,1\ntiger,1,0\nlion,0,0\n", "has no header"),
        ("class,a,b\nhorse,✓,x\ntiger,,✓\n", "could mean yes or no"),
        ("class,Lfd,a\n" + "".join(f"c{n},{n + 1},1\n" for n in range(8)), "only number the rows"),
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
    table = read_attributes(saved(tmp_path_factory.mktemp("table") / "a.csv", text.getvalue()))
    assert list(table.index) == list(rows)
    np.testing.assert_array_equal(table, np.array(list(rows.values()), "f4"))


def test_a_folder_of_tables_gives_back_its_data_in_chunks_of_any_size(tmp_path, monkeypatch):
    monkeypatch.setattr("common.readers.tables.table._CHUNK_CELLS", 100)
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
    saved(tmp_path / "samples.csv", "class,split,x\nfox,spare,1\n")
    with pytest.raises(InputError, match=r"row 2.*not 'spare'"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251"])
def test_an_encoding_shows_even_after_a_million_plain_bytes(tmp_path, encoding):
    text = "1,2\n" * 300_000 + "полосатая кошка с длинным хвостом\n"
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "a.csv", Reading()) == text
