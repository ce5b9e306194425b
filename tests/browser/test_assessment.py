"""An officer answers, signs and issues the demo's assessment, and an auditor verifies it."""

import csv
import io

import tomli_w
from playwright.sync_api import expect

from fivelock import Query, Workspace
from tests.report.tables import pages


def give(tab, at, name, content):
    tab.page.locator("input[type=file]").nth(at).set_input_files(
        {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    )
    tab.page.get_by_text(name, exact=True).wait_for()
    tab.idle()


def the_rest(questionnaire):
    asked = [q for q in questionnaire.questions.values() if q.required and q.id not in ("controller", "dpo_advice")]
    risks = {id: threat.example.model_dump(exclude_defaults=True) for id, threat in questionnaire.threats.items()}
    return tomli_w.dumps({"answers": {q.id: q.example for q in asked}, "risks": risks}).encode()


def test_answer_sign_download_and_verify(tab, server):
    dataset = Workspace(server.workspace).open_demo()
    dataset.release(Query(name="Headcount", statistics=["count"], share=0.1, max_rows=5))
    tab.open("assessment", dataset=dataset.name)
    tab.fill("Your name, for the record", "Example Officer")
    # No blur: leaving for another part must save what was typed.
    tab.page.get_by_role("textbox", name="Which organisation").fill("Harbour Health Trust")
    tab.click("Advice and decision")
    assert dataset.assessment.read().value("controller") == "Harbour Health Trust"
    tab.page.get_by_role("textbox", name="What does the data protection officer advise").fill("Go ahead.")
    tab.click("Load or copy")
    give(tab, 0, "answers.toml", the_rest(dataset.assessment.questionnaire()))
    tab.click("Load the answers")
    expect(tab.page.get_by_text("The answers were loaded")).to_be_visible()
    tab.click("Sign-off")
    tab.click("Sign off")
    expect(tab.page.get_by_text("Signed by Example Officer")).to_be_visible()

    tab.go("Report")
    tab.choose("Annexes", "China: PIPL impact assessment")
    pdf = tab.download("Download the PDF report")
    first, *rest = pages(pdf)
    assert "Signed by Example Officer" in first
    assert all(words in " ".join(rest) for words in ("Harbour Health Trust", "Go ahead.", "PIPL impact assessment"))
    assert len(dataset.reports.issued()) == 1
    assert tab.download("Download it again") == pdf
    key = tab.download("Download the public key")

    tab.go("Ledger")
    lines = csv.DictReader(io.StringIO(tab.download("Download CSV").decode("utf-8-sig")))
    assert [line["hash"] for line in lines] == [entry.hash for entry in dataset.entries()[:-1]]

    tab.go("Verify")
    give(tab, 0, "report.pdf", pdf)
    expect(tab.page.get_by_text("who signed it was not checked")).to_be_visible()
    give(tab, 1, "key.pem", key)
    expect(tab.page.get_by_text("This report verifies")).to_be_visible()
    assert "10.0% of the budget" in tab.text()
