"""The suffixes of the files that hold tables."""

TEXTS, WORKBOOKS = (".csv", ".tsv", ".txt"), (".xlsx", ".xls", ".ods")
JSON = (".jsonl", ".json")
FRAMES = (".parquet", ".npz", *JSON)
SUFFIXES = (*TEXTS, *WORKBOOKS, *FRAMES)
