"""What each column is: as the user says, as the cells show, or else a message with the flag."""

import io
from pathlib import Path

import pandas as pd
import pytest

from common import InputError, load_dataset
from tests.support import TOOLS, names_of, write_files, write_photos

PETS = "class,size\ncat,1\ndog,2\n"
SENTENCES = [f"this is sentence number {n}" for n in range(30)]


def loaded(columns, files=None, **options):
    samples = pd.DataFrame(columns).to_csv(index=False)
    return load_dataset(write_files({"samples.csv": samples, **(files or {})}), **options)


@pytest.mark.parametrize(
    "values", ["M F", "N S E", "x y", "yes no sometimes", "T N", "A+ A A-", "mW MW", "Mb MB"]
)
def test_short_words_are_categories(values):
    cells = values.split() * 2
    data = loaded(
        {"kind": cells, "class": sorted(["cat", "dog"] * (len(cells) // 2))},
        {"attributes.csv": PETS},
    )
    assert sorted(data.source.feature_names) == sorted(f"kind={value}" for value in values.split())
    assert data.train.features.sum(axis=0).tolist() == [2] * len(values.split())


def test_a_category_that_shows_only_far_down():
    columns = {"sex": ["F"] * 1500 + ["M"] * 500, "class": ["cat", "dog"] * 1000}
    assert loaded(columns, {"attributes.csv": PETS}).source.feature_names == ["sex=F", "sex=M"]


@pytest.mark.parametrize("header", ["sentence", "Bewertung", "comment"])
@pytest.mark.parametrize(
    "texts", [SENTENCES, SENTENCES[:3] * 10, [f"我想退款{n}" for n in range(30)]]
)
def test_the_one_column_of_prose_is_the_text(header, texts):
    data = loaded({"id": range(30), header: texts, "class": ["cat", "dog"] * 15})
    assert (data.train.items.tolist(), data.source.columns.text) == (texts, (header,))


def test_prose_beside_other_data_needs_a_word_from_the_user():
    columns = {"title": ["a", "b", ""] * 10, "body": SENTENCES, "class": ["cat", "dog"] * 15}
    with pytest.raises(InputError, match=r"'body' holds free text.*--text_column.*--ignore_col"):
        loaded(columns, {"attributes.csv": PETS})
    with pytest.raises(InputError, match="'body' holds free text"):
        loaded({header: cells[:2] for header, cells in columns.items()})
    data = loaded(columns, text_column=["title", "Body"])
    assert data.train.items[1:3].tolist() == [f"b {SENTENCES[1]}", SENTENCES[2]]
    assert loaded(columns, ignore_columns="body").source.feature_names == ["title=a", "title=b"]


@pytest.mark.parametrize(
    "option", ["label_column", "text_column", "photo_column", "ignore_columns"]
)
def test_a_named_column_must_be_there(option):
    with pytest.raises(InputError, match="'txet'"):
        loaded({"text": ["a", "b"], "class": ["cat", "dog"]}, **{option: "txet"})


@pytest.mark.parametrize("other", [{"text": ["a", "b", "c"]}, {"weight": [4.5, 20, 3]}])
def test_the_column_of_listed_classes_is_the_label(other):
    data = loaded(other | {"Species": ["cat", "dog", "cat"]}, {"attributes.csv": PETS})
    assert names_of(data) == ["cat", "dog", "cat"]


@pytest.mark.parametrize(
    "columns",
    [{"stars": [1, 5, 1]}, {"first": ["cat", "dog", "cat"], "second": ["cat", "dog", "dog"]}],
)
def test_a_doubtful_label_names_the_flag(columns):
    with pytest.raises(InputError, match="--label_column"):
        loaded({"text": ["a", "b", "c"]} | columns, {"attributes.csv": PETS})


@pytest.mark.parametrize("header", ["class", "Species"])
def test_the_column_that_matches_the_labels_names_the_classes(header):
    table = "Latin,Species,stripes\nFelis catus,cat,1\nCanis lupus,dog,0\nEquus quagga,zebra,1\n"
    classes = loaded({header: ["cat", "dog"], "x": [1.5, 2]}, {"attributes.csv": table}).classes
    assert (classes.names, classes.attribute_names) == (("cat", "dog", "zebra"), ("stripes",))


@pytest.mark.parametrize("number", ["1,480", "2,315"])
def test_a_comma_among_semicolons_may_part_thousands(number):
    files = {"samples.csv": f"class;mass\ncat;{number}\ndog;950\n", "attributes.csv": PETS}
    with pytest.raises(InputError, match="could be a fraction or thousands"):
        load_dataset(write_files(files))


@pytest.mark.parametrize(
    ("name", "encoding"), [("kůň", "cp1250"), ("ayı", "cp1254"), ("汽车", "gbk")]
)
def test_an_old_encoding_is_named_and_can_be_given(name, encoding, caplog):
    write_files({"samples.csv": f"text,class\na,{name}\nb,dog\n".encode(encoding)})
    load_dataset("data")
    assert "texts, read as " in caplog.text
    assert load_dataset("data", encoding=encoding).classes.names == (name, "dog")
    for wrong, message in (("utf-8", "cannot be read as utf-8"), ("latin-99", "no encoding")):
        with pytest.raises(InputError, match=message):
            load_dataset("data", encoding=wrong)


def test_label_studios_texts():
    files = {"samples.csv": (TOOLS / "label_studio_texts.csv").read_bytes()}
    assert names_of(load_dataset(write_files(files), label_column="sentiment")) == [
        "cat",
        "dog",
        "cat",
    ]
    data = load_dataset(write_files({"classes.txt": "cat\ndog"}))
    assert (data.train.items[0], len(data.train), len(data.unlabelled)) == (
        "it purrs, all day",
        3,
        1,
    )


def test_label_studios_photos(preset):
    write_files(
        {"samples.csv": (TOOLS / "label_studio_photos.csv").read_bytes(), "classes.csv": PETS}
    )
    with pytest.raises(InputError, match="row 2, column 'image': There is no photo"):
        load_dataset("data", backbone=preset)
    paths = write_photos(Path("data/images"), ["0 a.png", "1 a.png", "2.png", "3.png"])
    data = load_dataset("data", backbone=preset)
    assert (data.train.items.tolist(), names_of(data)) == (paths[:3], ["cat", "dog", "cat"])


def test_a_metadata_table_in_each_part(preset):
    for part, labels in {"train": "cat dog", "test": "dog cat"}.items():
        write_photos(Path("data", part), ["1.png", "2.png"])
        table = {"file_name": ["1.png", "2.png"], "label": labels.split(), "width": [20, 21]}
        pd.DataFrame(table).to_csv(f"data/{part}/metadata.csv", index=False)
    data = load_dataset("data", backbone=preset)
    assert (names_of(data), names_of(data, data.test)) == (["cat", "dog"], ["dog", "cat"])


def test_predict_takes_a_list_of_paths(gzsl, preset):
    write_photos(Path("data"), ["a b.png", "pics/dog.png"])
    samples = "image,label,annotator,lead_time\na b.png,cat,1,2.5\npics\\dog.png,dog,2,7.1\n"
    lines = "pics/dog.png\na b.png\n"
    files = {"a.txt": lines, "b.csv": lines, "c.csv": f"path\n{lines}"}
    write_files(files | {"samples.csv": samples, "attributes.csv": PETS})
    gzsl("train", "--data=data", f"--backbone={preset}", "--out=run")
    for name in files:
        printed = gzsl("predict", "--run=run", f"--input=data/{name}", "--top_k=1")
        answers = pd.read_csv(io.StringIO(printed))[["input", "class", "id"]].to_numpy().tolist()
        assert answers == [[0, "dog", "pics/dog.png"], [1, "cat", "a b.png"]]
