import io
import re

import pandas as pd
import pytest
from pypdf import PdfReader

from fivelock import Query, load_spec
from fivelock_data import DEMO_SPEC
from tests.workspace.support import count, mean, spec_of, write_csv

ODD_NAMES = ["pay.net", "Mother's job", "kg [avg]", 'a"b', "性别", "select", "back\\slash", "[bold]x[/nope]"]


def pdf_text(path):
    return " ".join(page.extract_text() for page in PdfReader(io.BytesIO(path.read_bytes())).pages)


def test_six_means_of_the_rand_experiment_and_their_report(fivelock, save, tmp_path):
    demo = load_spec(DEMO_SPEC)
    frame = pd.read_csv(demo.dataset.source)
    frame["site"] = frame["site"].map(demo.columns["site"].keys.index) + 1
    frame.rename(columns={"person": "zper", "spending": "meddol"}).to_csv(tmp_path / "randhie.csv", index=False)
    query = mean(1, name="Spending by site", column="meddol", by=["site"], max_rows=5)
    columns = {"meddol": {"bounds": [0, 5000]}, "site": {"keys": [1, 2, 3, 4, 5, 6]}}
    spec = save(spec_of("randhie.csv", query, name="rand", unit="zper", columns=columns, budget={"epsilon": 3}))

    (checked,) = fivelock("check", spec, "--json").json["queries"]
    assert [lock["lock"] for lock in checked["locks"]] == ["parameters", "data", "mechanism", "budget", "utility"]
    document = fivelock("run", spec, "--json", "--csv", tmp_path / "out.csv").json
    (release,) = document["releases"]
    assert (release["replayed"], release["cost"]) == (False, {"epsilon": 1, "delta": 0})
    assert document["budget"]["share_spent"] == pytest.approx(1 / 3)
    truth = frame["spending"].clip(0, 5000).groupby(frame["site"]).mean()
    assert [row["group"] for row in release["rows"]] == [{"site": str(site)} for site in range(1, 7)]
    for row, true in zip(release["rows"], truth, strict=True):
        assert row["low"] <= row["value"] <= row["high"]
        assert abs(row["value"] - true) < 400
    assert list(pd.read_csv(tmp_path / "out.csv")["value"]) == pytest.approx([r["value"] for r in release["rows"]])

    printed = fivelock("run", spec)
    assert len(re.findall(r"(?m)^\s*\d +mean +[\d,.]+ +[\d,.]+ to [\d,.]+", printed.out)) == 6
    assert "replayed" in printed.out
    assert fivelock("report", "rand", "-o", tmp_path / "out.pdf").status == 0
    assert "Spending by site" in pdf_text(tmp_path / "out.pdf")
    ledger = fivelock("ledger", "rand", "--verify", "--json").json
    assert [event["kind"] for event in ledger["events"]] == ["registered", "release", "export", "export"]
    assert (ledger["verified"], ledger["budget"]) == (True, document["budget"])


def test_odd_column_names_go_from_init_to_the_report(fivelock, save, tmp_path):
    rows = [{"person id": n // 2, **{name: n * 1.5 + i for i, name in enumerate(ODD_NAMES)}} for n in range(60)]
    table = write_csv(tmp_path / 'an "odd" one.csv', rows)
    (tmp_path / "made.toml").write_text(fivelock("init", table).out, encoding="utf-8")
    made = load_spec(tmp_path / "made.toml")
    assert (list(made.columns), made.dataset.unit, made.dataset.source) == (ODD_NAMES, "person id", table)
    assert fivelock("check", tmp_path / "made.toml").status == 0

    columns = {name: {"bounds": [0, 100]} for name in ODD_NAMES}
    queries = [count(0.01, name=name, by=[{"column": name, "bins": 2}], column=name) for name in ODD_NAMES]
    done = fivelock("run", save(spec_of(table, *queries, unit="person id", columns=columns)))
    assert done.status == 0
    assert [name for name in ODD_NAMES if name not in done.out] == []
    assert fivelock("report", "staff", "-o", tmp_path / "out.html").status == 0
    assert "kg [avg]" in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_the_largest_pay_is_in_no_default_output_or_report(fivelock, save, tmp_path):
    table = write_csv(tmp_path / "pay.csv", [{"id": n, "pay": pay} for n, pay in enumerate([10, 20, 987654])])
    query = Query(statistics=["sum"], column="pay", epsilon=0.5)
    unbounded = fivelock("run", save(spec_of(table, query, columns={})))
    assert unbounded.status == 2
    assert "bounds" in unbounded.err
    spec = save(spec_of(table, query, columns={"pay": {"bounds": "auto"}}))
    outputs = [unbounded, fivelock("init", table), fivelock("check", spec, "-v"), fivelock("run", spec, "-v")]
    assert fivelock("ledger", "staff", "--json").json["budget"]["spent"]["epsilon"] == 0.5
    fivelock("report", "staff", "-o", tmp_path / "out.html")
    text = " ".join(done.out + done.err for done in outputs) + (tmp_path / "out.html").read_text(encoding="utf-8")
    largest = r"(?<![\w.,+/])987,?654(?![\w,+/])"
    assert not re.search(largest, text)
    assert re.search(largest, fivelock("inspect", table).out)
