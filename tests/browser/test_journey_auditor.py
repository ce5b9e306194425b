"""An auditor has only a PDF, from a workspace that this server has never seen."""

from playwright.sync_api import expect

from fivelock import Query, Workspace
from fivelock.report import render_pdf
from tests.browser.accessibility import OPPOSITE, USUAL, assert_accessible
from tests.report.tables import staff


def test_the_pdf_alone_verifies_the_key_names_its_signer_and_a_changed_byte_fails(tab, server_folder):
    theirs = Workspace(server_folder("audited") / "workspace").register(staff("audited-staff"))
    theirs.release(Query(name="Headcount", statistics=["count"], share=0.1, max_rows=1))
    pdf = render_pdf(theirs)

    tab.open()
    tab.go("Verify")
    tab.upload("report.pdf", pdf, "who signed it was not checked")
    assert "It is about audited-staff" in tab.text()
    assert "10.0% of the budget" in tab.text()
    assert theirs.reports.fingerprint() in tab.text()

    tab.upload("key.pem", theirs.reports.public_key().encode(), "This report verifies", box=1)
    assert_accessible(tab, USUAL, OPPOSITE)

    middle = len(pdf) // 2
    tab.upload("report.pdf", pdf[:middle] + bytes([pdf[middle] ^ 1]) + pdf[middle + 1 :], "Do not rely on it")
    assert "This report verifies" not in tab.text()
    assert_accessible(tab)


def test_the_auditor_finds_no_violation_in_opendp_and_takes_no_upload(tab):
    tab.open("auditor")
    tab.choose("Effort", "Quick: 3 s each")
    tab.click("Run the audit")
    expect(tab.page.get_by_test_id("stColumn").filter(has_text="OpenDP")).to_contain_text("No violation found")
    assert "fivelock audit" in tab.text()
    assert "fivelock lint" in tab.text()
    assert tab.page.locator("input[type=file]").count() == 0
    assert_accessible(tab)
