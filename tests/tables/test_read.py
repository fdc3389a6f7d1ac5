"""Each variant of a file reads as the clean table, or raises an error that names the cause."""

import csv
import gzip
import io
import re
import zipfile
from contextlib import suppress
from decimal import Decimal

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from branchlab import InputError, read_table
from branchlab.preprocessing.column_roles import select_columns
from branchlab.tables import limits
from branchlab.tables.header import Header
from branchlab.tables.text import _split_complete_rows

CLEAN = pd.DataFrame(
    {
        "id": ["007", "012", "100", "230", "031", "044"],
        "site": ["año", "New York", "NA", "café", "b", "b"],
        "length": [1.25, -0.5, 3.125, 10.0, 0.75, 2.5],
        "weight": [1234.5, 2210.75, 980.0, 15000.25, 1100.5, 870.25],
        "count": [3, 12, 1500, 7, 22, 31],
    }
)
NUMBERS = CLEAN[["length", "weight", "count"]]
TEXT = CLEAN.to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)


def format_with_thousands(thousands, decimal, separator):
    marks = str.maketrans({",": thousands, ".": decimal})
    formatted = NUMBERS.map(lambda value: f"{value:,}".translate(marks))
    return CLEAN.assign(**formatted).to_csv(index=False, sep=separator)


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return write_and_read


def create_workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def create_hdf5():
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file["X"] = np.arange(9)
    return buffer.getvalue()


def create_parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO(), store_schema=False)
    return buffer.getvalue()


ROWS = [list(CLEAN), *CLEAN.to_numpy().tolist()]
EQUIVALENT_FILES = {
    "plain": TEXT,
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac": TEXT.replace("\n", "\r"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "excel unicode text": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "pipes": CLEAN.to_csv(index=False, sep="|"),
    "european excel": "sep=;\n" + CLEAN.to_csv(index=False, sep=";", decimal=","),
    "tabs and decimal commas": CLEAN.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands commas": format_with_thousands(",", ".", ","),
    "thousands points": format_with_thousands(".", ",", ";"),
    "thousands spaces": format_with_thousands("\N{NO-BREAK SPACE}", ",", ";"),
    "swiss": format_with_thousands("'", ".", ";"),
    "typographic minus": TEXT.replace("-", "\N{MINUS SIGN}"),
    "spaces after commas": TEXT.replace(",", ", "),
    "spaces before quotes": CLEAN.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).replace(",", ", "),
    "pandas index": CLEAN.to_csv(),
    "pandas index, saved again": "Unnamed: 0" + CLEAN.to_csv(),
    "r write.csv": CLEAN.set_axis(list("123456")).to_csv(quoting=csv.QUOTE_NONNUMERIC),
    "r write.table": CLEAN.set_axis(list("123456")).to_csv(sep=" ", quoting=csv.QUOTE_NONNUMERIC)[3:],
    "aligned": CLEAN.replace("New York", '"New York"').to_string(index=False),
    "tabs after commas": TEXT.replace(",", ",\t"),
    "details with numbers": "Run,2,,,\nGain,1.5,2.5,3,\nTrial 3,site B,May,2024,x\n" + TEXT,
    "long comments": "# a remark\n" * 400 + TEXT,
    "title": "Measurements, spring 2024\n\n" + TEXT,
    "padded details": "Report,,,,\nSamples,6,,,\n,,,,\n" + TEXT,
    "comments": f"# made by, a tool\n# version 2\n{HEADER}\n# first batch\n{BODY}# end\n",
    "header in a comment": "# a title\n# " + TEXT,
    "groups over the names": "Who,,What,,\n" + TEXT,
    "units": f"{HEADER}\n,,mm,g,n\n{BODY}",
    "empty rows": TEXT.replace("\n100", "\n\n,,,,\n   \n100") + "\n\n",
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separators in the rows alone": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "totals": TEXT + "Total,,17.125,21396.25,1575\n",
    "mean and deviation": TEXT + "\nMean,,2.9,3566,262.5\nSD,,3.7,5622,606\n",
    "minimum and maximum": TEXT + "Min,,-0.5,870.25,3\nMax,,10,15000.25,1500\n",
    "rounded maximum": TEXT + ",Max.,10.0,15000.3,1500\n",
    "deviation alone": TEXT + "SD,,3.73,5623,606\n",
    "pandas describe": TEXT + NUMBERS.describe().assign(site=None)[["site", *NUMBERS]].to_csv(header=False),
    "sums without a word": TEXT + ",,17.125,21396.25,1575\n",
    "footnote": TEXT + "\nMeasured by the lab, in May\n",
}


@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_variant_reads_as_clean_table(read, form):
    pd.testing.assert_frame_equal(read(EQUIVALENT_FILES[form]), CLEAN)


def test_other_formats_read_as_clean_table(read):
    for name, content in {
        "t.csv.gz": gzip.compress(TEXT.encode()),
        "t.parquet": CLEAN.to_parquet(),
        "strings.parquet": CLEAN.astype(str).to_parquet(),
        "t.XLSX": create_workbook(notes=[["Read me"]], data=[["Title"], [], *([None, *row] for row in ROWS)]),
    }.items():
        pd.testing.assert_frame_equal(read(content, name), CLEAN, obj=name)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(5, 400), st.integers(2, 6)),
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    digits=st.sampled_from([1, 2, 3, 6, 17]),
    header=st.booleans(),
    has_missing_value=st.booleans(),
)
def test_numbers_round_trip_in_any_dialect(
    tmp_path_factory, seed, shape, style, digits, header, has_missing_value
):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=shape).round(digits)
    values[rng.integers(shape[0]), rng.integers(shape[1])] = np.nan if has_missing_value else 0.5
    path = tmp_path_factory.mktemp("dialect") / "table.txt"
    pd.DataFrame(values).add_prefix("v").to_csv(
        path, sep=style[0], decimal=style[1], header=header, index=False, na_rep="NA"
    )
    np.testing.assert_array_equal(read_table(path), values)


def test_numpy_files_round_trip(tmp_path):
    values = np.random.default_rng(0).normal(size=(30, 3))
    np.save(tmp_path / "a.npy", values)
    np.savetxt(tmp_path / "a.txt", values)
    np.savetxt(tmp_path / "named.txt", values, header="x y z")
    for name in ("a.npy", "a.txt", "named.txt"):
        np.testing.assert_array_equal(read_table(tmp_path / name), values)
    assert list(read_table(tmp_path / "named.txt")) == ["x", "y", "z"]
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="objects"):
        read_table(tmp_path / "objects.npy")


@pytest.mark.parametrize(
    "names", [[0, 1], [0, 1, 2], [2019, 2020, 2021], [400, 410, 425], np.linspace(0.5, 9, 12).round(2)]
)
@pytest.mark.parametrize("index", [False, True])
def test_numeric_header_is_detected(read, names, index):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9, len(names))), columns=names)
    pd.testing.assert_frame_equal(read(frame.to_csv(index=index)), frame.rename(columns=str))


@pytest.mark.parametrize(
    ("names", "scale"),
    [
        ([400.5, 532.1, 632.8], 1),
        (np.geomspace(400.5, 900, 30).round(2), 1),
        ([400.1, 400.2, 400.3, 400.4], 300),
    ],
)
@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}])
def test_header_of_decimal_wavelengths_is_detected(read, names, scale, dialect):
    spectra = np.sort(np.random.default_rng(0).uniform(0, 3, (40, len(names)))) * scale
    frame = pd.DataFrame(spectra, columns=names)
    np.testing.assert_allclose(read(frame.to_csv(index=False, **dialect)), spectra)
    np.testing.assert_allclose(read(frame.to_csv(index=False, header=False, **dialect)), spectra)


def test_first_row_of_a_sorted_or_evenly_spaced_table_is_data(read):
    values = np.arange(300)[:, None] * 1.5 + [0.25, 10.25, 20.25, 30.25]
    np.testing.assert_array_equal(read(pd.DataFrame(values).to_csv(index=False, header=False)), values)


def test_first_row_of_missing_values_is_kept(read):
    assert read("id,x,y\na,NA,NA\nb,1.5,2\nc,2.5,3\n")["id"].tolist() == ["a", "b", "c"]
    assert read("id,x,y\na,,\nb,1.5,2\nc,2.5,3\nd,,\n")["id"].tolist() == ["a", "b", "c", "d"]
    assert len(read("id_1,1.5,2\nid_2,2.5,3\n")) == 2
    assert len(read("x,y\n1.25,2.25\nNA,NA\n\n2.25,3.25\n")) == 3
    assert len(read("NA,NA\n1.5,2\n2.5,3\n")) == 3


@pytest.mark.parametrize("token", ["", "NA", "NaN", "n/a", "null", ".", "-", "?", "#N/A", "#DIV/0!"])
def test_missing_value_tokens(read, token):
    np.testing.assert_array_equal(read(f"x,y\n1.5,2\n{token},3\n2.5,4\n")["x"], [1.5, np.nan, 2.5])


def test_identifiers_are_preserved(read):
    long = ["12345678901234567891", "12345678901234567892", "12345678901234567893"]
    frame = read(
        f"id,zip,key,tag,x\n1.10,02134,{long[0]},#1,1\n1.1,10001,{long[1]},#2,2\n2,94110,{long[2]},#3,4"
    )
    assert frame.to_dict("list") == {
        "id": ["1.10", "1.1", "2"],
        "zip": ["02134", "10001", "94110"],
        "key": long,
        "tag": ["#1", "#2", "#3"],
        "x": [1, 2, 4],
    }
    assert read("x,y\n01,2\n02,3\n", numeric="x")["x"].tolist() == [1, 2]


def test_text_columns_are_selected_by_a_predicate(read):
    frame = read("tag,x\n1.50,1.50\n2,2\n", text={"tag", "absent"}.__contains__)
    assert frame.to_dict("list") == {"tag": ["1.50", "2"], "x": [1.5, 2]}


def test_late_thousands_point_in_a_column_of_decimal_commas(read):
    assert read("x;y\n" + "1,5;1\n" * 200 + "1.234;2\n")["x"].iloc[-2:].tolist() == [1.5, 1234]


def test_row_names_become_index(read):
    assert read('"x" "y"\n"a b" 1.5 2\n"c" 2.5 3\n').index.tolist() == ["a b", "c"]
    assert read(",x,y\n4,1.5,2\n9,2.5,3\n").index.tolist() == [4, 9]
    assert read(",,x,y\n0,a,1.5,2\n0,b,2.5,3\n").index.tolist() == [(0, "a"), (0, "b")]


def test_rows_resembling_totals_are_kept(read):
    assert len(read("name,x,y\nAnn,1,2\nBob,5,3\nMax,2,9\nSD,4,4\n")) == 4
    assert len(read("grade,x,y\naverage,1,2\ngood,5,3\naverage,2,9\n")) == 3


def test_observation_above_the_totals_is_kept(read):
    assert read("name,x,y\nAnn,1,2\nBob,5,3\nMax,2,9\nTotal,8,14\n")["name"].tolist() == ["Ann", "Bob", "Max"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("text_index", [0, 1, 2])
@pytest.mark.parametrize(
    "quotes",
    [
        {8: '"', 9: '"'},
        {8: '"', 40: '"', 41: '"', 90: '"'},
        {350: '"tall', 398: 'short"'},
        {398: '"', 399: '"'},
        {8: '"'},
    ],
    ids=["adjacent dittos", "dittos", "stray quotes", "last rows", "one ditto"],
)
def test_quotes_that_enclose_rows_are_reported_with_their_line(read, separator, text_index, quotes):
    rows = [["x", "y"], *np.random.default_rng(0).normal(size=(400, 2)).round(2).astype(str).tolist()]
    for index, row in enumerate(rows):
        row.insert(text_index, quotes.get(index - 1, "a") if index else "site")
    with pytest.raises(InputError, match=f"Line {min(quotes) + 2} opens a quote"):
        read("\n".join(map(separator.join, rows)))


@pytest.mark.parametrize(
    "remark",
    ["two\nlines", "Dear Ann,\nyes, no, or maybe, \n\n1,000 thanks", "[1,\n2,\n3]", 'a 5" nail', '"'],
)
def test_quoted_text_is_kept(read, remark):
    frame = CLEAN.assign(site=["a", remark, "b", remark, "c", "d"])
    pd.testing.assert_frame_equal(read(frame.to_csv(index=False)), frame)


def test_arrow_threads_get_no_python_memory(monkeypatch):
    """A thread that releases a Python object while the interpreter exits aborts the process."""
    data, read_csv, shares_memory = TEXT.encode(), pyarrow.csv.read_csv, []

    def read_csv_and_compare_memory(source, *options):
        shares_memory.append(source.read_buffer().address == pa.py_buffer(data).address)
        source.seek(0)
        return read_csv(source, *options)

    monkeypatch.setattr(pyarrow.csv, "read_csv", read_csv_and_compare_memory)
    assert len(_split_complete_rows(data, ",", [], Header(list(CLEAN), 1, []))[0]) == len(CLEAN)
    assert shares_memory == [False]


def test_duplicate_names_are_suffixed(read):
    assert read("x,x,y\n1,5,3\n4,2,6\n").to_dict("list") == {"x": [1, 4], "x_2": [5, 2], "y": [3, 6]}


def test_ambiguous_decimal_mark_requires_option(read):
    text = "x;y\n1.234;5\n2.345;6\n"
    with pytest.raises(InputError, match=r"row 1 \(line 2\) has '1.234'.*`decimal`"):
        read(text)
    assert read(text, decimal=",")["x"].tolist() == [1234, 2345]
    assert (
        read(text, decimal=".")["x"].tolist() == read(text.replace(";", ","))["x"].tolist() == [1.234, 2.345]
    )


def test_workbook_mixes_numeric_and_text_cells(read):
    rows = [["x", "y"], [1.234, "2,5"], [2.345, "3,5"], [3.456, "1.234,5"]]
    assert read(create_workbook(a=rows), "t.xlsx").to_dict("list") == {
        "x": [1.234, 2.345, 3.456],
        "y": [2.5, 3.5, 1234.5],
    }


def test_multiple_data_sheets_require_option(read):
    content = create_workbook(first=ROWS, second=ROWS[:5])
    with pytest.raises(InputError, match=r"'first', 'second'.*`sheet`"):
        read(content, "t.xlsx")
    assert len(read(content, "t.xlsx", sheet="second")) == 4


def test_late_invalid_value_is_reported_with_row(read):
    text = "Title\n\nx,y\n" + "1.5,2.5\n" * 5000 + "\n1.5,oops\n" + "1.5,2.5\n" * 9
    with pytest.raises(InputError, match=r"'y'.*row 5001 \(line 5005\) has 'oops'"):
        read(text)
    assert read(text, text="y")["y"][5000] == read(text, numeric="x")["y"][5000] == "oops"


INVALID_FILES = {
    "empty.csv": (b"", "is empty"),
    "blank.csv": ("\n \n", "is empty"),
    "header.csv": ("x,y\n", "no rows"),
    "binary.csv": (np.random.default_rng(0).bytes(5000), "not text"),
    "zeros.csv": (bytes(500), "not text"),
    "workbook.csv": (create_workbook(a=ROWS), "not text"),
    "cut.csv": (TEXT[:-12], "Line 7 has 3 values.*cut short"),
    "cut-in-the-name.csv": (TEXT + "05", "Line 8 has 1 value,.*cut short"),
    "unclosed-quote.csv": ('x,y,name\n1,2,"a"\n3,4,"b"\n5,6,"c d', "quote"),
    "open-quote.csv": ('x,y,name\n1,2,a\n3,4,"b\n5,6,c\n7,8,d\n', "quote"),
    "long-row.csv": (TEXT.replace("New York", "York, PA"), "Line 3 has 6 values"),
    "short-row.csv": (TEXT.replace("New York,", ""), "Line 3 has 4 values"),
    "short-first-row.csv": (TEXT.replace("año,", ""), "Line 2 has 4 values"),
    "word-in-first-row.csv": ("id,x,y\na,low,low\nb,1,2\nc,3,4\nd,5,7\n", r"row 1 \(line 2\) has 'low'"),
    "word-and-no-header.csv": ("1.5,oops\n" + "1.5,2.5\n" * 9, r"row 1 \(line 1\) has 'oops'"),
    "names-with-spaces.txt": ("petal length petal width\n" + "1.5 2.5\n" * 9, "4 names.*2 values"),
    "cut.xlsx": (create_workbook(a=ROWS)[:2000], "cut short"),
    "cut.parquet": (CLEAN.to_parquet()[:-50], "cut short"),
    "cut.npy": (b"\x93NUMPY\x01", "cut short"),
    "cut.h5ad": (create_hdf5()[:-9], "cut short"),
    "cut.csv.gz": (gzip.compress(TEXT.encode())[:-20], "cut short"),
    "text.parquet": (TEXT, "not a readable Parquet"),
    "text.xlsx": (TEXT, "not a readable xlsx"),
    "text.npy": (TEXT, "not a readable npy"),
    "text.h5ad": (TEXT, "not a readable h5ad"),
    "text.csv.gz": (TEXT, "not a readable gzip"),
    "short-row-no-newline.csv": (TEXT.replace("New York,", "").strip(), "Line 3 has 4 values"),
    "counts.mtx": (
        "%%MatrixMarket matrix coordinate integer general\n%\n2 2 1\n1 2 7\n",
        r"Matrix Market.*\.h5ad",
    ),
    "detection-limit.csv": ("x,crp\n" + "1.5,<0.5\n" * 20 + "2.5,4.4\n1.5,0.9\n3.5,12.0\n", "'crp'.*'<0.5'"),
    "percent-and-fraction.csv": ("x,rate\n1,11%\n2,0.12\n3,13%\n", r"'rate'.*row 2 .*'0.12'"),
    "one-column-or-two.csv": ("x\n1,5\n2,5\n", "`separator`"),
    "units-in-cells.csv": ("x,y,length\n1,2,39.5 mm\n3,5,40.1 mm\n", "'length'.*'39.5 mm'"),
    "old.xls": (b"\xd0\xcf", "Save the table as"),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_raises_one_line_with_cause(read, name):
    content, message = INVALID_FILES[name]
    with pytest.raises(InputError, match=message) as error_info:
        read(content, name)
    assert str(error_info.value).startswith(name)
    assert "\n" not in str(error_info.value)
    assert ("cut short" in str(error_info.value)) == name.startswith("cut")


def test_oversized_tables_raise(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 5)
    for name, content in {
        "t.csv": TEXT,
        "t.parquet": CLEAN.to_parquet(),
        "t.xlsx": create_workbook(a=ROWS),
    }.items():
        with pytest.raises(InputError, match="6 rows, and the limit is 5"):
            read(content, name)
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 10_000)
    assert (
        sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(create_workbook(a=ROWS))).infolist())
        > 10_000
    )
    for name, content in {
        "t.csv.gz": gzip.compress(b"1,2\n" * 9000),
        "t.xlsx": create_workbook(a=ROWS),
    }.items():
        with pytest.raises(InputError, match="GB of text"):
            read(content, name)


def test_explicit_encoding_is_used(read):
    assert list(read("имя,вес\nа,1\nб,2\n".encode("cp1251"), encoding="cp1251")) == ["имя", "вес"]  # noqa: RUF001


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_few_symbols_are_decoded(read, encoding):
    frame = read("x,group\n\N{MINUS SIGN}1.5,CD4\N{MINUS SIGN}\n2.5,ctrl\n".encode(encoding))
    assert frame.to_dict("list") == {"x": [-1.5, 2.5], "group": ["CD4\N{MINUS SIGN}", "ctrl"]}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([("position", "x"), ("position", "y")], ["x", "y"]),
        ([("a", "x"), ("a", "y"), ("b", "x"), ("b", "y")], ["a x", "a y", "b x", "b y"]),
        ([("a", "x"), ("a", "y"), ("a", "z"), ("b", "x")], ["a x", "a y", "a z", "b x"]),
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_two_header_rows_are_combined(tmp_path, columns, expected, suffix):
    values = np.random.default_rng(0).normal(size=(6, len(columns))).round(4)
    frame = pd.DataFrame(values, pd.Index(list("uvwxyz"), name="sample"), pd.MultiIndex.from_tuples(columns))
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(path := tmp_path / f"t{suffix}")
    pd.testing.assert_frame_equal(read_table(path), frame.set_axis(expected, axis=1).reset_index())


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.list_(pa.float32()))])
def test_vector_column_is_expanded(read, dtype):
    vectors = pd.Series([[0.5, 1.5], None, [2.5, 3.5]], dtype=dtype)
    frame = read(pd.DataFrame({"doc": list("abc"), "e": vectors}).to_parquet(), "t.parquet")
    expected = pd.DataFrame({"doc": list("abc"), "e_1": [0.5, np.nan, 2.5], "e_2": [1.5, np.nan, 3.5]})
    pd.testing.assert_frame_equal(frame, expected, check_dtype=False)


def test_typed_values_are_exact(read):
    content = create_parquet(
        serial=[2**60 + 1, None, -(2**60) - 2],
        count=[1, None, 3],
        x=[Decimal("7.808"), Decimal("8.283"), None],
        dose=["1,5", "2,5", "3,5"],
        key=pa.array([b"\x97\x01", b"\xff\x00", "é".encode()], pa.binary(2)),
    )
    frame = read(content, "t.parquet")
    assert [int(cell) for cell in frame["serial"].dropna()] == [2**60 + 1, -(2**60) - 2]
    np.testing.assert_array_equal(
        frame[["count", "x", "dose"]].astype(float), [[1, 7.808, 1.5], [np.nan, 8.283, 2.5], [3, np.nan, 3.5]]
    )
    assert frame["key"].tolist() == ["9701", "ff00", "é"]


def test_percent_cells_of_a_workbook_share_one_scale(tmp_path):
    book = openpyxl.load_workbook(
        io.BytesIO(create_workbook(a=[["rate", "y"], [0.07, 1], ["11%", 2], [1, 5]]))
    )
    for cell in book.active["A"]:
        cell.number_format = "0%"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["rate"].tolist() == [7, 11, 100]


def test_parquet_is_refused_before_its_strings_are_expanded(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 5_000_000)
    content = create_parquet(note=pa.DictionaryArray.from_arrays(np.zeros(100_000, "i4"), ["a" * 1000]))
    monkeypatch.setattr(pq.ParquetFile, "read", lambda *_: pytest.fail("The whole file was loaded."))
    with pytest.raises(InputError, match="GB of text"):
        read(content, "t.parquet")


def test_h5ad_keeps_the_names_of_an_embedding(tmp_path):
    protein = pd.DataFrame({"CD3": [0.5, 1.5], "CD4": [2.5, 3.5]}, ["a", "b"])
    anndata.AnnData(obs=protein[[]], obsm={"protein": protein}).write_h5ad(tmp_path / "t.h5ad")
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.h5ad"), protein)


def test_h5ad_results_are_not_the_default_embedding(tmp_path):
    X, obs = np.arange(6.0).reshape(2, 3), pd.DataFrame({"branch_probability": [1, 0.5]}, ["a", "b"])
    anndata.AnnData(X, obs, obsm={"branch_fates": np.eye(2)}).write_h5ad(tmp_path / "t.h5ad")
    np.testing.assert_array_equal(read_table(tmp_path / "t.h5ad").iloc[:, 1:], X)
    np.testing.assert_array_equal(
        read_table(tmp_path / "t.h5ad", embedding="branch_fates").iloc[:, 1:], np.eye(2)
    )


def test_h5ad_of_the_legacy_layout_is_read(tmp_path):
    X = np.arange(6, dtype="f4").reshape(2, 3)
    with h5py.File(tmp_path / "t.h5ad", "w") as file:
        file["X"], file["var"] = X, np.array([("g",), ("h",), ("i",)], [("index", "S1")])
        file["obs"] = np.array([("a", 7), ("b", 9)], [("index", "S1"), ("n_genes", "i8")])
        file["obsm"] = np.array([(row,) for row in -X], [("X_pca", "f4", 3)])
    frame = read_table(tmp_path / "t.h5ad")
    assert (frame.index.tolist(), frame["n_genes"].tolist()) == (["a", "b"], [7, 9])
    np.testing.assert_array_equal(frame[["pca_1", "pca_2", "pca_3"]], -X)
    np.testing.assert_array_equal(read_table(tmp_path / "t.h5ad", embedding="X")[["g", "h", "i"]], X)


def test_h5ad_annotations_are_not_features(tmp_path):

    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"n_genes": rng.integers(9, 999, 20), "kind": ["a", "b"] * 10}).rename("c{}".format)
    cells = anndata.AnnData(
        rng.random((20, 4)), obs, obsm={"X_pca": rng.random((20, 3)), "X_umap": rng.random((20, 2))}
    )
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(tmp_path / "t.h5ad")
    for embedding, expected in ((None, cells.obsm["X_pca"]), ("umap", cells.obsm["X_umap"]), ("X", cells.X)):
        frame = read_table(tmp_path / "t.h5ad", embedding=embedding)
        np.testing.assert_array_equal(frame[select_columns(frame).features], expected)
    assert frame.index.tolist() == obs.index.tolist()
    assert frame["kind"].tolist() == obs["kind"].tolist()


def test_bug_in_parser_is_not_an_input_error(read, monkeypatch):
    monkeypatch.setattr("branchlab.tables.text.find_header", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        read(TEXT)


def test_spaces_and_commas_in_long_text_are_not_separators(read):
    frame = pd.DataFrame({"note": ["one two, three four, five six"] * 9, "x": np.arange(9) + 0.5})
    pd.testing.assert_frame_equal(read(frame.to_csv(index=False, sep="\t")), frame)


@pytest.mark.parametrize(
    "values", [[1.5, 2.5], ["New York", "Paris", "Rome"], ["a'b", "c~d", "e/f"], ["(1)x", "[2]", "{3}"]]
)
def test_single_column_is_read(read, values):
    assert read("\n".join(["x", *map(str, values), ""])).to_dict("list") == {"x": values}


TOKENS = [
    *',,,;;\t| \n\n\n\r"#.-%()\0é',
    "1",
    "0",
    "2.5",
    "1,234",
    "1e999",
    "9" * 20,
    "x",
    "id",
    "NA",
    "Total",
    "# ",
    "```",
]


def create_random_file(rng):
    """Return random bytes, a sequence of tokens, or a valid file in which tokens replace a few slices."""
    kind = rng.integers(8)
    if kind == 0:
        return rng.bytes(rng.integers(1, 30))
    if kind < 4:
        return "".join(
            TOKENS[index] for index in rng.integers(len(TOKENS), size=rng.integers(1, 30))
        ).encode()
    content = list(EQUIVALENT_FILES.values())[rng.integers(len(EQUIVALENT_FILES))]
    content = bytearray(content if isinstance(content, bytes) else content.encode())
    for start in rng.integers(len(content), size=rng.integers(1, 5)):
        content[start : start + rng.geometric(0.2)] = TOKENS[rng.integers(len(TOKENS))].encode()
    return bytes(content)


def test_any_spelling_of_a_number_is_parsed_or_refused(read):
    rng, parts = np.random.default_rng(0), [*"+-..,,e%( )'", "0", "7", "12", "345", "345", "inf", "9" * 25]
    for _ in range(300):
        cell = "".join(rng.choice(parts, rng.integers(1, 5)))
        with suppress(InputError):
            values = read(f"x;y\n1;1\n2;2\n{cell};3\n4;4\n", numeric="x", decimal=".", separator=";")["x"]
            assert values.dtype.kind in "if", cell
            if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*(e[0-9]+)?|inf)", cell):
                assert values[2] == float(cell)


def test_any_bytes_give_a_table_or_an_input_error(read):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(300):
        try:
            outcomes.add(
                type(read(create_random_file(rng), header=[None, None, True, False][rng.integers(4)]))
            )
        except InputError:
            outcomes.add(InputError)
    assert outcomes == {pd.DataFrame, InputError}
