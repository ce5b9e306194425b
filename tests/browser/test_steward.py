"""A steward adds a table and reviews the demo, and an auditor compares libraries."""

from datetime import date

from playwright.sync_api import expect

from fivelock.spec.query import Query
from fivelock.workspace import Workspace


def payroll():
    """As German Excel saves it. Everyone started on 3 April and earns 1.200,50, and the board has one member."""
    lines = ["Gehaltsliste;;;", "Personalnummer;Abteilung;Gehalt;Eintritt", "P000;Vorstand;1.200,50 €;03/04/2026"]
    lines += [f"P{number:03};{('Büro', 'Küche')[number % 2]};1.200,50 €;03/04/2026" for number in range(1, 600)]
    return "\r\n".join(lines).encode("windows-1252")


def upload(tab, name, content, awaited):
    tab.page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
    tab.page.get_by_text(awaited).first.wait_for()
    tab.idle()


def pick(tab, label, option):
    """For a select box far down the page. Scrolling shuts an open list, so it has to be over first."""
    box = tab.page.get_by_role("combobox", name=label).first
    box.scroll_into_view_if_needed()
    tab.idle()
    box.click()
    tab.page.get_by_role("option", name=option).click()
    tab.idle()


def type_day(tab, label, day):
    tab.page.get_by_test_id("stDateInput").filter(has_text=label).get_by_role("spinbutton").first.click()
    tab.page.keyboard.type(day)
    tab.page.get_by_role("heading", name="Choose the columns").click()
    tab.idle()


def test_a_german_export_is_registered_after_a_bad_file_and_an_ambiguous_date(tab, server):
    tab.open("add-table")
    upload(tab, "scan.csv", b"%PDF-1.7\n", "is a PDF, not a table")
    assert "scan.csv" in tab.page.get_by_test_id("stAlert").inner_text().replace("\u2060", "")
    assert Workspace(server.workspace).names() == ()

    upload(tab, "gehalt.csv", payroll(), "Register the table")
    assert "Read 600 rows and 4 columns" in tab.text()
    assert "day and month cannot be told apart" in tab.text()
    for column in ("Abteilung", "Gehalt", "Eintritt"):
        tab.page.get_by_test_id("stButtonGroup").get_by_text(column, exact=True).click()
        tab.idle()
    pick(tab, "Abteilung", "Category: tick labels that are public")
    pick(tab, "Gehalt", "Number: type its bounds")
    expect(tab.page.get_by_label("Highest", exact=True)).to_be_empty()
    tab.fill("Lowest", 0)
    tab.fill("Highest", 2000)
    type_day(tab, "First day", "20260301")
    type_day(tab, "Last day", "20260430")
    expect(tab.button("Register the table")).to_be_disabled()
    assert "Still to do: Choose the date order" in tab.text()

    pick(tab, "Date order", "Day first")
    tab.page.get_by_text("cannot be told apart").wait_for(state="detached")
    tab.idle()
    tab.button("Register the table").dblclick()
    tab.page.get_by_role("heading", name="Ask", exact=True).wait_for()

    dataset = Workspace(server.workspace).dataset("gehalt")
    columns = dataset.spec.columns
    assert (dataset.spec.dataset.unit, dataset.spec.dataset.size_hint) == ("Personalnummer", None)
    assert (columns["Abteilung"].keys, columns["Abteilung"].origin) == (("Büro", "Küche"), "data")
    assert columns["Eintritt"].dates == (date(2026, 3, 1), date(2026, 4, 30))
    by_month = [{"column": "Eintritt", "period": "month"}]
    query = Query(statistics=["mean"], column="Gehalt", by=by_month, epsilon=2, max_rows=1)
    # The noise has a scale of under 4 here.
    assert abs(dataset.release(query).rows[1].value - 1200.5) < 100


def test_the_demo_shows_whom_a_bound_of_1000_hurts_only_when_asked(tab, server):
    demo = Workspace(server.workspace).open_demo()

    def looks():
        return sum(entry.kind == "look" for entry in demo.entries())

    tab.open("review", dataset=demo.name)
    tab.page.get_by_role("tab", name="Clipping bias").click()
    tab.choose("Column", "spending")
    tab.fill("Highest", 1000)
    assert "the ledger records that you looked" in tab.text()
    assert looks() == 0
    assert b"59%" not in b"".join(tab.frames)

    tab.click("Show who is affected")
    assert '"poor" lose 59% of their mean' in tab.text()
    assert '"excellent" lose 23%' in tab.text()
    chart = tab.page.get_by_test_id("stMain").get_by_test_id("stVegaLiteChart")
    expect(chart).to_contain_text("loses 59%")
    expect(chart).to_contain_text("loses 23%")
    assert looks() == 1

    tab.click("Hide what is confidential")
    assert "59%" not in tab.text()


def test_the_auditor_finds_no_violation_in_opendp_and_takes_no_upload(tab):
    tab.open("auditor")
    tab.choose("Effort", "Quick: 3 s each")
    tab.click("Run the audit")
    expect(tab.page.get_by_test_id("stColumn").filter(has_text="OpenDP")).to_contain_text("No violation found")
    assert "fivelock audit" in tab.text()
    assert "fivelock lint" in tab.text()
    assert tab.page.locator("input[type=file]").count() == 0
