"""From an uploaded file to the PDF, in one sitting."""

import csv
import io
import re

from playwright.sync_api import expect
from pypdf import PdfReader

WARDS = {"north": (1500, 40), "south": (1500, 70), "annex": (2, 55)}
"""Each ward's patients, and the cost of each of their stays."""


def stays():
    lines = ["patient_id,ward,cost,age"]
    for ward, (patients, cost) in WARDS.items():
        for number in range(patients):
            # The filter must leave out each patient's childhood stay, which costs nothing.
            lines += [f"{ward}-{number},{ward},{cost},{20 + number % 60}", f"{ward}-{number},{ward},0,5"]
    return "\n".join(lines).encode()


def declare(tab):
    tab.upload("stays.csv", stays(), "Register the table")
    tab.fill("What to call one of them", "patient")
    tab.fill("Roughly how many there are", 3000)
    tab.tick("cost", "ward", "age")
    tab.choose("cost", "Number: type its bounds")
    tab.fill("Lowest", 0)
    tab.fill("Highest", 100)
    tab.choose("ward", "Category: tick labels that are public")
    assert "Rare labels are left unticked" in tab.text()
    tab.choose("Labels that anyone could know", "annex (rare)")
    tab.fill("Total budget, ε", 2)
    tab.click("Register the table")


def ask(tab):
    tab.page.get_by_role("combobox", name="What do you want to know?").press("Backspace")
    tab.choose("What do you want to know?", "Mean")
    tab.choose("For each", "ward")
    tab.click("Add a filter")
    tab.choose("Only rows where", "age")
    tab.fill("Value", 18)
    tab.unfold("Noise, δ and caps")
    tab.fill("Most rows of one patient", 1)


def test_upload_declare_ask_release_and_report(tab, workspace):
    tab.open()
    tab.click("Add your own table")
    declare(tab)
    assert "Protects each patient, by the column “patient_id”." in tab.text()

    ask(tab)
    tab.fill("Percent", 50)
    assert "Cost: 50% of the budget" in tab.text()
    assert re.search(r"Expected error: mean ±\d", tab.text())
    assert len(re.findall(r"[1-5] [A-Z][a-z ]+\n\W*\w+\W+(?:Green|Amber)", tab.text())) == 5

    tab.click("Release: spend 50% of the budget")
    lines = {
        line["ward"]: line for line in csv.DictReader(io.StringIO(tab.download("Download CSV").decode("utf-8-sig")))
    }
    assert set(lines) == set(WARDS)
    for ward in ("north", "south"):
        assert abs(float(lines[ward]["value"]) - WARDS[ward][1]) < 5
        assert float(lines[ward]["low"]) <= float(lines[ward]["value"]) <= float(lines[ward]["high"])
    for ward, line in lines.items():
        verdict = {"true": "● Reliable", "false": "▲ Unreliable"}[line["reliable"].lower()]
        expect(tab.page.get_by_role("row").filter(has_text=ward)).to_contain_text(verdict)
    expect(tab.page.get_by_text("Error from noise, as a share of the value")).to_be_visible()
    expect(tab.page.get_by_test_id("stSidebar")).to_contain_text("50% spent")

    tab.go("Report")
    pdf = PdfReader(io.BytesIO(tab.download("Download the PDF report")))
    words = " ".join(" ".join(page.extract_text() for page in pdf.pages).split()).lower()
    for expected in ("stays", "guarantee", "mean of cost by ward", "annex", "50% spent", "mechanism", "ledger"):
        assert expected in words
    assert "north-1" not in words
    assert "as PDF" in workspace.dataset("stays").entries()[-1].summary
