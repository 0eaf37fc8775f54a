"""No row is lost, and each is answered under its place in the file."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from common import InputError, load_dataset
from common.data.columns import Columns
from common.data.source import Source
from common.readers.queries import read_queries
from common.reading import Reading
from tests.support import names_of, write_files

DAMAGE = ["total", "partial", "none"]
OF_TEXTS = Source(backbone="checksums", text=True)


def answered(content, source=OF_TEXTS, name="new.csv", folder="data"):
    """Each place, with its features."""
    reading = Reading(remembered=source.columns)
    queries = read_queries(write_files({name: content}, folder) / name, source, reading)
    rows = [row for block in queries.blocks for row in block.tolist()]
    reading.announce()
    return dict(zip(queries.names, rows, strict=True))


@pytest.mark.parametrize("header", ["text", "sentence"])
def test_unlabelled_texts_at_the_end_are_the_pile(header):
    rows = [f"I want my money back now {n},refund" for n in range(20)]
    rows += [f"Note: are you open on Sunday the {n}th?," for n in range(12)]
    samples = "\n".join([f"{header},class", *rows])
    data = load_dataset(write_files({"samples.csv": samples, "classes.txt": "refund\nhours"}))
    assert (len(data.train), len(data.unlabelled)) == (20, 12)


def test_an_unlabelled_first_row_is_no_sub_heading():
    samples = "label,text\n,where is my card\n0,lost it\n1,money back\n0,stolen\n"
    data = load_dataset(write_files({"samples.csv": samples, "classes.txt": "card\nrefund"}))
    assert (len(data.train), len(data.unlabelled)) == (3, 1)


def test_a_first_row_is_never_taken_for_the_header():
    rows = "it was so good,target\nit was so bad,source\nit was all right,source\n"
    write_files({"samples.csv": f"review,kind\n{rows}", "classes.txt": "target\nsource"})
    assert names_of(load_dataset("data")) == ["target", "source", "source"]
    with pytest.raises(InputError, match="has no header"):
        load_dataset(write_files({"samples.csv": rows.replace("target", "source")}))


def test_rows_that_fill_only_the_text_are_answered():
    rows = [f"{n},web,text {n}" for n in range(6)] + [",,This one has no more than a text."] * 4
    assert list(answered("\n".join(["id,channel,text", *rows]))) == list(range(10))


def test_total_is_a_category_and_a_class():
    samples = "damage,x,class\ntotal,1,a\npartial,2,b\nnone,3,a\ntotal,6,total\ntotal,12,total\n"
    data = load_dataset(
        write_files({"samples.csv": samples, "attributes.csv": "class,p\na,1\nb,2\ntotal,3\n"})
    )
    assert names_of(data) == ["a", "b", "a", "total", "total"]
    assert answered("damage,x\nnone,1\npartial,2\ntotal,3\n", data.source) == {
        0: [1, 1, 0, 0],
        1: [2, 0, 1, 0],
        2: [3, 0, 0, 1],
    }


def test_a_row_is_a_summary_only_if_its_figures_are():
    source = Source(["x", "y"])
    assert list(answered("id,x,y\na,1,2\nb,3,4\nTotal,4,6\n", source)) == [0, 1]
    assert list(answered("id,x,y\na,1,2\nb,3,4\nTotal,5,1\nmax,0,1\n", source)) == [0, 1, 2, 3]


@pytest.mark.parametrize("content", ['text\na\n""\nc\n', "text\na\n\nc\n", "id,text\n7,a\n8,\n9,c"])
def test_an_empty_text_keeps_its_place_and_is_named(content, caplog):
    assert list(answered(content)) == [0, 2]
    assert "'input 1' (empty" in caplog.text


def test_an_empty_text_among_the_samples_is_named(caplog):
    data = load_dataset(write_files({"samples.csv": "text,class\na,p\n,p\nc,q\n"}))
    assert (data.train.items.tolist(), "'row 3' (empty" in caplog.text) == (["a", "c"], True)


def test_commas_in_the_only_column_are_part_of_the_text(checksums):
    texts = ["hello, world", "one, two, three", "yes, no"]
    expected = dict(enumerate(checksums.all_features(texts).tolist()))
    assert answered("\n".join(["text", *texts])) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\n1,a, b, c, d\n2,e, f, g, h\n3,i, j, k, l\n", "holds commas goes in quotation"),
        ('id\ttext\n1\t"Oh\n2\tno" he said\n3\tyes\n', "mark on line 2 is not closed"),
    ],
)
def test_texts_that_are_cut_or_joined_are_refused(content, message):
    with pytest.raises(InputError, match=message):
        answered(content)


def test_a_very_long_text_in_the_first_rows():
    long, limit = "so, a/b word. " * 750_000 + "end", csv.field_size_limit()
    data = load_dataset(write_files({"samples.csv": f'text,class\n"{long}",p\nb,q\n'}))
    assert (data.train.items.tolist(), csv.field_size_limit()) == ([long, "b"], limit)


awkward = st.sampled_from(
    ["", "total", "Total", "mean", "text", "id", "class", "Note: see above", "# 1", "12", "no"]
) | st.text("ab .,;:|\t\n\"'1é", max_size=30)


def written(rows, form):
    if form == "jsonl":
        return "\n".join(json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:])
    text = io.StringIO()
    csv.writer(text, delimiter=form).writerows(rows)
    return text.getvalue()


@settings(max_examples=300)
@given(
    st.permutations(["id", "channel", "class"]).flatmap(
        lambda others: st.integers(0, 3).flatmap(lambda n: st.permutations(["body", *others[:n]]))
    ),
    st.lists(st.lists(awkward, min_size=4, max_size=4), min_size=1, max_size=12),
    st.sampled_from([",", ";", "\t", "jsonl"]),
)
def test_every_text_is_answered_in_its_place(tmp_path_factory, checksums, header, rows, form):
    rows = [row[: len(header)] for row in rows]
    texts = {n: text for n, row in enumerate(rows) if (text := row[header.index("body")].strip())}
    source = Source(backbone="checksums", text=True, columns=Columns(text=("body",)))
    name = "new.jsonl" if form == "jsonl" else "new.csv"
    found = answered(written([header, *rows], form), source, name, tmp_path_factory.mktemp("rows"))
    assert found == dict(zip(texts, checksums.all_features(texts.values()).tolist(), strict=True))


@settings(max_examples=300)
@given(
    st.permutations(["id", "damage", "x"]),
    st.lists(
        st.tuples(awkward, st.sampled_from(["total", "none", "max", ""]), st.integers(-9, 9)),
        min_size=1,
        max_size=12,
    ),
    st.sampled_from([",", ";", "\t", "jsonl"]),
)
@example(["id", "damage", "x"], [("1", "total", 0), ("Note: see above", "total", 0)], ",")
def test_every_row_of_features_is_answered_in_its_place(tmp_path_factory, header, rows, form):
    rows = [(name, damage, 100.0 * 3**n + x) for n, (name, damage, x) in enumerate(rows)]  # no sums
    table = [
        [dict(zip(["id", "damage", "x"], row, strict=True))[h] for h in header] for row in rows
    ]
    source, name = Source(["x", "damage=total"]), "new.jsonl" if form == "jsonl" else "new.csv"
    found = answered(written([header, *table], form), source, name, tmp_path_factory.mktemp("rows"))
    assert found == {n: [np.float32(x), damage == "total"] for n, (_, damage, x) in enumerate(rows)}


def test_predict_prints_the_places_and_update_keeps_every_row(gzsl, capsys):
    rows = "".join(f"{d},{n},{c}\n" for n in range(4) for d, c in zip(DAMAGE, "abc", strict=True))
    attributes = "class,p,q\na,1,0\nb,0,1\nc,1,1\nd,2,0\n"
    write_files({"samples.csv": f"damage,x,class\n{rows}", "attributes.csv": attributes})
    Path("new.csv").write_text("damage,x,class\ntotal,1,a\n\ntotal,2,a\nnone,3,c\nnone,3,\n")
    gzsl("train", "--data=data", "--out=run", "--set=folds=0")
    lines = gzsl(
        "predict", "--run=run", "--input=new.csv", "--top_k=1", "--among=a,b,c"
    ).splitlines()
    assert [line[:5] for line in lines[1:]] == ["0,1,a", "2,1,a", "3,1,c", "4,1,c"]
    assert "Examples added: 3" in gzsl("update", "--run=run", "--examples=new.csv", "--out=more")
    assert "'1 unlabelled row' (not examples" in capsys.readouterr().err
    assert json.loads(Path("more/results.json").read_text())["few_shot"] is False
