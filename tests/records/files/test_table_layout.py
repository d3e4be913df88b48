"""Separators, quoting and headers."""

import pytest

from streamnb.records.files import FileOptions, read_rows

LABEL = {"label": "--label"}
ROWS = [{"text": "hi, you", "n": 1.5, "label": "a"}, {"text": "bye", "n": 2, "label": "b"}]
CLEAN = 'text,n,label\n"hi, you",1.5,a\nbye,2,b\n'
SAVED_AS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons": "text;n;label\nhi, you;1.5;a\nbye;2;b\n",
    "decimal commas": "text;n;label\nhi, you;1,5;a\nbye;2;b\n",
    "tabs": "text\tn\tlabel\nhi, you\t1.5\ta\nbye\t2\tb\n",
    "bars": "text|n|label\nhi, you|1.5|a\nbye|2|b\n",
    "sep line": "sep=:\ntext:n:label\nhi, you:1.5:a\nbye:2:b\n",
    "all quoted": '"text","n","label"\n"hi, you","1.5","a"\n"bye","2","b"\n',
    "spaces": 'text , n, label \n "hi, you", 1.5 , a \nbye, 2, b\n',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("label\n", "label,\n"),
    "trailing separator in the rows": 'text,n,label\n"hi, you",1.5,a,\nbye,2,b,\n',
    "empty rows": "\n" + CLEAN.replace("\n", "\n \n,,\n"),
}
FOUND_BY_NAME = {
    "letter case": CLEAN.replace("text,n,label", "Text,N,LABEL"),
    "title": "Messages; all of them\n\n" + CLEAN,
    "padded title": "Messages,,\n,,\n" + CLEAN,
    "export details": "Label,Inbox\nExported,today\n" + CLEAN,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_saved_another_way_gives_the_same_rows(read, form):
    assert read(SAVED_AS[form]) == ROWS
    assert read(SAVED_AS[form], required=LABEL) == ROWS


@pytest.mark.parametrize("form", FOUND_BY_NAME)
def test_expected_names_find_and_spell_the_header(read, form):
    assert read(FOUND_BY_NAME[form], required=LABEL, known=("text", "n")) == ROWS


@pytest.mark.parametrize("form", ["title", "padded title"])
def test_a_title_is_refused_without_an_expected_name(refusal, form):
    assert "line 1" in refusal(FOUND_BY_NAME[form])


def test_data_that_holds_an_expected_name_is_not_a_header(refusal):
    assert 'no column "label"' in refusal("word,y\nhi,a\nlabel,b\nbye,c\n", required=LABEL)


def test_other_names_keep_their_spelling(read):
    rows = read("Size,Label,label,\n1,2,3,4\n", required=LABEL)
    assert rows == [{"Size": 1, "Label": 2, "label": 3, "column_4": 4}]


def test_rows_carry_the_line_on_which_they_start(write):
    name = write('sep=,\nTitle\nlabel,text\n\na,"one\r\ntwo"\nb,three\n')
    assert list(read_rows(name, FileOptions(required=LABEL))) == [
        (5, {"label": "a", "text": "one\ntwo"}),
        (7, {"label": "b", "text": "three"}),
    ]


@pytest.mark.parametrize("known", [(), ("text",)])
def test_a_single_column_is_never_split(read, known):
    rows = read('text\n"a, b"\nc; d\ne, f\ng\n', known=known)
    assert [row["text"] for row in rows] == ["a, b", "c; d", "e, f", "g"]


def test_a_single_expected_column(read):
    assert read("text\nhello, you\n", known=("text",)) == [{"text": "hello, you"}]
    assert read("Inbox\n\ntext\nhello\n", known=("text",)) == [{"text": "hello"}]


def test_stray_quotes_between_tabs_are_text(read):
    texts = ['"open', "plain", 'close"', '"hi" she said']
    rows = read("".join(f"a\t{text}\n" for text in texts), columns=("label", "text"))
    assert [row["text"] for row in rows] == texts


def test_quoted_cells_between_tabs_are_unquoted(read):
    assert read('a\tb\n1\t"say ""hi""\nnow"\n') == [{"a": 1, "b": 'say "hi"\nnow'}]


@pytest.mark.parametrize("header", ["", "A;B\n"])
def test_named_columns(read, header):
    assert read(header + "x,y,z;1\n", columns=("a", "b")) == [{"a": "x,y,z", "b": 1}]


def test_a_missing_column_lists_the_others(refusal):
    assert refusal("id,total\n1,2\n", required=LABEL).startswith(
        'data.csv, line 1: there is no column "label" (it has: id, total). '
        "Name the right column with --label."
    )


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\nx,y\nx,y,z\n", "line 3: the row has 3 cells, but the header on line 1 has 2"),
        ("a,b\nx,y\nx\n", "line 3: the row has 1 cell, but the header on line 1 has 2"),
        ("a,b,c\nx,y,\nx,x,y,\n", "line 3: the row has 4 cells"),
        ('a,b\nx,"y\nx,y\n', "line 2: a quote is never closed"),
        ('a,b\nx,"y\nx,"y" z\n', "line 2: a quote is never closed"),
        ("a,b, a\n1,2,3\n", 'line 1: 2 columns are named "a"'),
        ("a,b\nx,y\na,b\n", "line 3: the header is repeated"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "--columns"),
        ("Report\na;b\n1;2\n", 'line 1: "Report" looks like a title'),
        ("a,b\n", "no rows below the header"),
        (",,\n,,\n", "only empty rows"),
    ],
)
def test_a_broken_table_is_refused(refusal, content, expected):
    assert expected in refusal(content)
