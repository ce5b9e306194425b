"""A hospital's steward adds the next month's visits, and reruns last month's analysis."""

import csv
import io

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import OPPOSITE, USUAL, assert_accessible
from tests.saved.hospital import VISITS, WARDS, export, hospital, visits_in


def test_a_steward_adds_a_month_reruns_the_saved_analysis_and_sees_the_trend(tab, workspace, tmp_path):
    workspace.run(hospital(export(tmp_path / "january.csv", 1), VISITS.replace(period="2026-01")))
    dataset = workspace.dataset("visits")

    tab.open("saved", dataset="visits")
    tab.page.get_by_label("Name of the analysis").fill("Monthly figures")
    tab.click("Save the analysis")
    assert "It can run again once you add the next month." in tab.text()

    tab.press(tab.page.get_by_test_id("stMain").get_by_role("link", name="Update the data"))
    february = export(tmp_path / "february.csv", 2)
    tab.upload(february.name, february.read_bytes(), "Nothing about this file needs your attention.")
    assert_accessible(tab)
    assert dataset.version == 1
    tab.click("Make it the new version")
    tab.click("Go to “Monthly figures”, to rerun it on 2026-02")

    assert "The total for someone present in every month released becomes ε 2" in tab.text()
    tab.button("Rerun on 2026-02: spend 30% of the budget").dblclick(delay=20)
    tab.idle()
    assert "Released “Monthly figures” for 2026-02" in tab.text()
    assert [(each.name, each.balance.share_spent) for each in dataset.periods()] == [("2026-01", 0.3), ("2026-02", 0.3)]

    chart = tab.page.get_by_test_id("stMain").locator("svg").filter(has_text="Maternity").first
    expect(chart).to_contain_text("2026-02")
    expect(chart.locator(".mark-rule.role-mark line")).to_have_count(2 * len(WARDS))
    assert_accessible(tab, USUAL, OPPOSITE)
    lines = csv.DictReader(io.StringIO(tab.download("Download the trend as CSV").decode("utf-8-sig")))
    # At ε 0.3 an error of 80 has a chance of 4e-11. The other month's Maternity is 200 off.
    assert [(line["when"], line["group"], float(line["value"])) for line in lines] == [
        (f"2026-0{month}", ward, pytest.approx(visits_in(month, ward), abs=80)) for month in (1, 2) for ward in WARDS
    ]
    assert len(dataset.releases()) == 2
