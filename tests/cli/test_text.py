"""Delimited text, as people and their programs save it, gives the clean table."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROWS_AS_READ, assert_rows
from hypothesis import given
from hypothesis import strategies as st

ROWS = np.random.default_rng(0).normal(0, 50, (20, 6)).round(2)
TIMES = np.arange(1, 21) / 8
FRAME = pd.DataFrame(ROWS)
NAMED = FRAME.add_prefix("sample ")


def lines(separator=",", rows=ROWS):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows.tolist())


def with_column(name, values, frame=NAMED, place=0):
    frame = frame.copy()
    frame.insert(place, name, values)
    return frame.to_csv(index=False)


FORMS = {
    "commas": lines(),
    "commas and spaces": lines(", "),
    "tabs": lines("\t"),
    "aligned": "".join("".join(f"{value:16.7e}" for value in row) + "\n" for row in ROWS),
    "decimal commas": lines(";").replace(".", ","),
    "decimal commas and spaces": lines(" ").replace(".", ","),
    "quoted decimal commas": NAMED.to_csv(decimal=","),
    "no last line end": lines().rstrip(),
    "CR": lines().replace("\n", "\r"),
    "byte-order mark": "\ufeff" + lines(),
    "UTF-16": NAMED.to_csv(sep="\t", index=False).encode("utf-16"),
    "Latin-1": ("Amplitude in \xb5V\n" + lines()).encode("latin-1"),
    "minus signs": lines().replace("-", "\u2212"),
    "comments": "# 1,2,3,4,5,6\n% made 2020\n" + lines().replace("\n", " # 7, 8\n// next\n", 1),
    "prose in a comment": "# spikes over time on tetrode 3\n" + lines(" "),
    "title": "Tetrode 3\n\nRate,30000,,,,\n2020-01-02 session\n" + NAMED.to_csv(),
    "title as wide as the table": "Cluster test data from tetrode three\n" + lines(" "),
    "uneven tabs": lines("\t").replace("\t-", "\t\t-"),
    "separator hint": "sep=;\n" + lines(";"),
    "blank rows": "\n" + lines().replace("\n", "\n  \n,,,,,\n", 3) + "\n\n",
    "trailing separators": lines().replace("\n", ",,\n"),
    "empty first column": "," + lines().replace("\n", "\n,"),
    "pandas": FRAME.to_csv(),
    "pandas with tabs": FRAME.to_csv(sep="\t"),
    "pandas with spaces": FRAME.to_csv(sep=" "),
    "pandas filtered, with names and spaces": FRAME.add_prefix("v")
    .set_index(np.arange(20) * 3)
    .to_csv(sep=" "),
    "pandas without index": FRAME.to_csv(index=False),
    "pandas without header": FRAME.to_csv(header=False),
    "pandas filtered": FRAME.set_index(np.arange(20) * 3).to_csv(),
    "pandas with words as index": FRAME.set_index(pd.Index(["a"] * 20)).to_csv(),
    "pandas saved twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "R": '"a" "b" "c" "d" "e" "f"\n'
    + "".join(f'"{3 * i}" {line}\n' for i, line in enumerate(lines(" ").splitlines())),
    "joined files": NAMED[:9].to_csv(index=False) + NAMED[9:].to_csv(index=False),
    "names with separators": NAMED.add_suffix(', "raw"').to_csv(index=False),
    "names of samples": FRAME.add_prefix("time_").to_csv(index=False),
    "labels": with_column("Cluster", 2, place=6),
    "remarks": with_column("note", ["fine, I think", ""] * 10, place=6),
    "remarks with numbers": lines("\t").replace("\n", "\trat 7\n"),
    "long preamble": "".join(f"gain {i},2\n" for i in range(100)) + lines(),
    "clock times": with_column("time", "12:30:01"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_of_the_table(sort, form):
    result = sort("-", ROWS_AS_READ, stdin=FORMS[form])
    assert_rows(result, ROWS)
    assert not hasattr(result, "times")


@given(
    shape=st.tuples(st.integers(1, 20), st.integers(2, 9)),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " ."]),
    options=st.fixed_dictionaries(
        {
            "lineterminator": st.sampled_from(["\n", "\r\n"]),
            "quoting": st.sampled_from([0, 1]),
            "encoding": st.sampled_from(["utf-8", "utf-8-sig"]),
            "float_format": st.sampled_from([None, "%.18e"]),
        }
    ),
    header=st.sampled_from(["none", "numbers", "names", "numbers and index", "names and index"]),
    suffix=st.sampled_from([".csv", ".TXT", ".dat", ""]),
)
def test_whatever_pandas_writes(sort, fresh_path, shape, dialect, options, header, suffix):
    rows = np.random.default_rng(1).normal(size=shape)
    frame = pd.DataFrame(rows).add_prefix("v" if "names" in header else "")
    path = fresh_path(suffix)
    layout = {"header": header != "none", "index": "index" in header}
    frame.to_csv(path, sep=dialect[0], decimal=dialect[1], **layout, **options)
    assert_rows(sort(path, ROWS_AS_READ), rows)


@pytest.mark.parametrize(
    "rows", [[[0, 1], [5, 5], [2, 3]], [[0.5], [1.5]], [[i * 1.0, 7] for i in range(20)]]
)
def test_rows_that_only_look_like_a_header_or_an_index(sort, rows):
    assert_rows(sort("-", ROWS_AS_READ, stdin=lines(rows=np.array(rows))), np.array(rows))


def test_whole_numbers_among_decimal_commas(sort):
    result = sort("-", ROWS_AS_READ, stdin="7;2\n1,5;2,25\n3;4\n")
    assert_rows(result, np.array([[7, 2], [1.5, 2.25], [3, 4]]))


TIMED = {
    "time": with_column("time", TIMES),
    "last": with_column("Spike Time (s)", TIMES, place=6),
    "milliseconds": with_column("t_ms", TIMES * 1e3),
    "microseconds": with_column("Timestamp [\u00b5s]", TIMES * 1e6),
    "samples": with_column("time_samples", TIMES * 8000),
    "numbered": with_column("time", TIMES, FRAME),
    "row of units": with_column("time", TIMES * 1e3).replace("\n", "\nms" + ",uV" * 6 + "\n", 1),
    "comment": "# " + with_column("time", TIMES),
}


@pytest.mark.parametrize("form", TIMED)
def test_a_column_of_times(sort, form):
    result = sort("-", {**ROWS_AS_READ, "input.sample_rate": 8000}, stdin=TIMED[form])
    assert_rows(result, ROWS)
    assert result.times.tolist() == TIMES.tolist()


def test_guesses_are_told(sort):
    assert "line 1 is taken for a row" in sort("-", ROWS_AS_READ, stdin="0,1\n5,5\n").stderr
    assert "left out column 1 " in sort("-", ROWS_AS_READ, stdin=FRAME.to_csv()).stderr
    assert "input.sample_rate" in sort("-", ROWS_AS_READ, stdin=TIMED["samples"]).stderr


@given(
    row=st.sampled_from([0, 1, 19]),
    column=st.sampled_from([0, 2, 5]),
    cell=st.sampled_from(["nan", "-Inf", "1e999", "", "NA", "#N/A", "#DIV/0!", "abc", "1.2.3"]),
)
def test_a_bad_cell_is_never_skipped(sort, row, column, cell):
    cells = ROWS.astype(object)
    cells[row, column] = cell
    message = sort("-", ROWS_AS_READ, stdin=lines(rows=cells), status=1).stderr
    assert f"stdin: line {row + 1}: " in message
    assert f"column {column + 1} " in message or "has 5 columns" in message


BAD_TEXT = {
    "line 21: has 2 columns where 6": lines() + "1,2",
    "line 1: has 2 columns where 6": "7,2\n" + lines(),
    "line 2: has 7 columns where 6": lines().replace("\n", "\n1,2,3,4,5,6,7\n", 1),
    'line 21: column 1 holds "Total"': lines() + "Total,1,2,3,4,5\n",
    'line 1: column 2 holds "2 uV"': "7,2 uV,3\n4,5 uV,6\n",
    "decimals or thousands": "1,234\t567\n89\t-2,345\n",
    "no rows of plain numbers": "a,b,c\n\n",
    "limit is 65536": "7," * 70_000,
}


@pytest.mark.parametrize("cause", BAD_TEXT)
def test_bad_text(sort, cause):
    assert cause in sort("-", ROWS_AS_READ, stdin=BAD_TEXT[cause], status=1).stderr
