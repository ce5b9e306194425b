"""Generated tables, saved in every combination of forms, read back as themselves."""

import gzip
import os
import random
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fivelock.spec.columns import Column
from fivelock.spec.keys import normalise
from fivelock.tables.dates import dates, day_texts
from fivelock.tables.numbers import numbers
from fivelock.tables.reading import normalised
from tests.tables.seen import DATE, NUMBER, as_csv, prepared, rows

SEEDS = range(int(os.environ.get("FIVELOCK_TEST_SEEDS", "30")))
WESTERN = ["Zürich", "São Paulo", "Lee, Ann", 'the "Hub"', "two\nlines", "a;b", "a|b", "O'Neil", "Oslo"]
TOWNS = {
    **dict.fromkeys(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"], WESTERN),
    "gbk": ["北京", "上海", "广州市", "哈尔滨"],
    "shift_jis": ["東京", "大阪", "さいたま", "名古屋"],
}
DATE_FORMS = ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d 08:30:00"]
NAMES = ["person", "town", "day", "amount", "insured"]


def generate(draw: random.Random, towns: list[str]) -> list[list[object]]:
    # The first rows leave no doubt about the order of day and month, or that the ids are text.
    return [
        [
            "007" if index < 2 else draw.choice(["7", "07", str(draw.randrange(10**6)), str(10**19 + index)]),
            draw.choice(towns),
            date(2024, 1, 20 + index) if index < 2 else date(2020, 1, 1) + timedelta(draw.randrange(2500)),
            None if index > 1 and draw.random() < 0.2 else round(draw.uniform(-1, 3) * 10 ** draw.randrange(7), 2),
            index == 0 or (index > 1 and draw.random() < 0.5),
        ]
        for index in range(draw.choice([3, 8, 40, 300]))
    ]


def save(draw: random.Random, table: list[list[object]], order: list[int], encoding: str) -> tuple[bytes, bool]:
    delimiter, ending = draw.choice(",;\t|"), draw.choice(["\n", "\r\n", "\r"])
    thousands, decimal = draw.choice([("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), (" ", ",")])
    plus, minus = draw.choice([("{}", "-{}"), ("${}", "(${})"), ("{} EUR", "-{} EUR"), ("{}", "{}-"), ("{}%", "-{}%")])
    day_form, missing = draw.choice(DATE_FORMS), draw.choice(["", "NA", "N/A", "NULL", "-", "#N/A"])
    no_yes, pad = draw.choice([("no", "yes"), ("FALSE", "TRUE"), ("N", "Y"), ("nein", "ja")]), draw.choice(["", " "])

    def money(amount: float | None) -> str:
        if amount is None:
            return missing
        digits = f"{abs(amount):,.2f}".translate({ord(","): thousands, ord("."): decimal})
        return (minus if amount < 0 else plus).format(digits)

    lines = [
        [person, town, f"{day:{day_form}}", money(amount), no_yes[yes]] for person, town, day, amount, yes in table
    ]
    has_header = draw.random() < 0.8
    lines = [[pad + line[index] + pad for index in order] for line in [NAMES] * has_header + lines]
    filler = [""] * 4 * draw.randrange(2)
    if draw.random() < 0.3:
        lines.insert(draw.randrange(2, len(lines)), filler)
    if draw.random() < 0.4:
        lines = [["Payments of the year", *filler], *[filler] * draw.randrange(2), *lines]
    if draw.random() < 0.4 and order[0] != 3:
        lines.append(["Total", *(money(1e9) if index == 3 else "" for index in order[1:])])
    if draw.random() < 0.3:
        lines += [filler, ["Source: the finance office", *filler]]
    # The writer quotes a line break only if it is part of the line ending.
    text = as_csv(lines, delimiter, "\r\n").replace("\r\n", ending)
    content = (f"sep={delimiter}{ending}" * (draw.random() < 0.15) + text).encode(encoding)
    return gzip.compress(content) if draw.random() < 0.2 else content, has_header


@pytest.mark.parametrize("seed", SEEDS)
def test_a_saved_table_reads_back_and_its_detected_settings_read_it_again(read, seed):
    draw = random.Random(seed)
    encoding = draw.choice(list(TOWNS))
    truth, order = generate(draw, TOWNS[encoding]), draw.sample(range(5), 5)
    content, has_header = save(draw, truth, order, encoding)
    expected = [[row[index] for index in order] for row in truth]

    table = read(content)
    assert rows(table) == expected
    assert not has_header or list(table.columns) == [NAMES[index] for index in order]
    assert rows(read(content, **dict(table.settings))) == expected
    draw.shuffle(truth)
    assert read(pd.DataFrame(truth)).digest.reveal() == table.digest.reveal()


CELL = st.text("0123456789.,-+()eE%$€' /:年TMarinf²１\u00a0", max_size=14) | st.text(max_size=8)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(CELL, min_size=20, max_size=60))
def test_any_text_gives_a_value_or_null_whatever_stands_beside_it(texts):
    cells = pa.array(texts)
    assert normalised(cells).to_pylist() == [normalise(text) for text in texts]
    for convert in (
        lambda some: numbers(some, "."),
        lambda some: numbers(some, ","),
        lambda some: dates(day_texts(some, terse=True), "mdy"),
    ):
        assert convert(cells).to_pylist() == convert(cells[:7]).to_pylist() + convert(cells[7:]).to_pylist()


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 10])
def test_no_cell_can_make_preparing_fail(read, seed):
    draw = random.Random(seed)
    pieces = [*"0123456789.,-+()e%$' /:\0\n\"", "2026", "12", "Mar", "inf", "İ", "１", "²", "€", "年", "9" * 400]
    texts = ["".join(draw.choices(pieces, k=draw.randrange(8))) for _ in range(5000)]
    frame = pd.DataFrame({"row": range(len(texts)), "a": texts, "b": texts, "c": texts})
    table = read(frame, decimal=draw.choice(".,"), date_order=draw.choice(["dmy", "mdy", "ymd"]))
    written = prepared(table, "row", {"a": NUMBER, "b": DATE, "c": Column(keys=[12, True, "mar", "2026-12-12"])})
    assert len(written["unit"]) == len(texts)
    assert not any(value != value for value in written["n0"])
