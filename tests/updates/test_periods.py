"""Which periods a file opens, and that an open period's rows change only where it is reopened."""

from datetime import date

import pandas as pd
import pytest

from fivelock import Held, Refused
from fivelock.diagnostics.calendar import strays
from tests.updates.visits import Hospital, count, visits
from tests.workspace.support import codes, write_csv

MONTH = (56, 588)


def test_late_rows_are_left_out_unless_their_period_is_reopened_under_what_is_left(workspace, tmp_path):
    hospital = Hospital(workspace, tmp_path, visits(1))
    dataset, late = hospital.dataset, visits(1, 4, id="late")
    first = dataset.release(count("2025-01", 0.6))
    assert "4 late rows for 2025-01" in hospital.held([*late, *visits(2)])["data.update_late_rows"].message
    assert hospital.update([*late, *visits(2)], accept=True).periods == ("2025-02",)
    assert hospital.rows() == {1: MONTH, 2: MONTH}
    again = dataset.release(count("2025-01", 0.6))
    assert (again.replayed, again.rows) == (True, first.rows)

    hospital.update(late, reopen=["2025-01"])
    assert (hospital.rows(), hospital.periods()) == ({1: (60, 630), 2: MONTH}, {"2025-01": 3, "2025-02": 2})
    with pytest.raises(Refused):
        dataset.release(count("2025-01", 0.6))
    assert not dataset.release(count("2025-01", 0.4)).replayed
    assert any("reopened 2025-01 in version 3" in line for line in dataset.disclosures())


def test_replacing_keeps_the_rows_of_open_periods(workspace, tmp_path):
    hospital = Hospital(workspace, tmp_path, [*visits(1), *visits(2)])
    hospital.update([*visits(2)[::-1], *visits(3)], "replace")
    corrected = [*visits(1, 50, cost=2), *visits(2, cost=2), *visits(4)]
    assert "lacks or changes 112 rows" in hospital.held(corrected, "replace")["data.update_late_rows"].message
    hospital.update(corrected, "replace", accept=True, reopen=["2025-01"])
    assert hospital.rows() == {1: (50, 100), 2: MONTH, 3: MONTH, 4: MONTH}
    assert hospital.periods() == {"2025-01": 3, "2025-02": 1, "2025-03": 2, "2025-04": 3}


def test_a_stray_date_opens_nothing_so_that_its_month_can_still_come(workspace, tmp_path):
    hospital = Hospital(workspace, tmp_path, [*visits(1), *visits(2, 1, id="typo")])
    assert list(hospital.periods()) == ["2025-01"]
    assert "data.period_not_opened" in [finding.code for finding in hospital.dataset.steward.findings().reveal()]
    february = [*visits(2), *visits(3, 2, id="early"), *visits(4, 1)]
    assert "only 3 rows for 2025-03 and 2025-04" in hospital.held(february)["data.update_stray_dates"].message
    hospital.update(february, accept=True)
    hospital.update(visits(3))
    assert hospital.rows() == dict.fromkeys([1, 2, 3], MONTH)
    assert hospital.update([*visits(4, 2), *visits(5)], accept=True, include=["2025-04"]).periods == (
        "2025-04",
        "2025-05",
    )


def test_what_counts_as_stray():
    today = date(2025, 6, 15)
    growing = {"2025-01": 12, "2025-02": 90, "2025-03": 700, "2025-04": 5000}
    assert strays(growing, today) == ()
    assert strays({"2024-12": 1, "2025-01": 40, "2025-02": 1, "2025-03": 1}, today) == ("2024-12", "2025-02", "2025-03")
    assert strays({"2025-04": 100, "2025-05": 30, "2025-06": 30, "2025-07": 30}, today) == ("2025-06", "2025-07")


def test_a_spec_with_a_changed_source_obeys_the_same_rules(workspace, tmp_path):
    hospital = Hospital(workspace, tmp_path, visits(1))
    write_csv(hospital.source, [*visits(1), *visits(2)])
    workspace.register(hospital.spec)
    assert hospital.periods() == {"2025-01": 1, "2025-02": 2}

    write_csv(hospital.source, [*visits(1, 60), *visits(2), *visits(3)])
    with pytest.raises(Held) as held:
        workspace.register(hospital.spec)
    assert (codes(held), hospital.dataset.version) == (["data.update_held"], 2)
    hospital.update(hospital.source, "replace", accept=True)
    workspace.register(hospital.spec)
    assert (hospital.dataset.version, hospital.rows()) == (3, dict.fromkeys([1, 2, 3], MONTH))


@pytest.mark.parametrize("kind", [list, pd.DataFrame])
def test_without_periods_an_unchanged_spec_does_not_undo_an_update(workspace, tmp_path, kind):
    hospital = Hospital(workspace, tmp_path, kind(visits(1)), {"epsilon": 1})
    hospital.update(visits(2))
    workspace.register(hospital.spec)
    assert (hospital.dataset.version, hospital.rows()) == (2, {1: MONTH, 2: MONTH})
    assert "counts them twice" in hospital.held(visits(2))["data.update_repeats"].message
    assert hospital.update([*visits(1), *visits(2)], "replace").version == 3
    with pytest.raises(Refused, match='already registered as "visits"'):
        workspace.register(
            hospital.spec.replace(dataset={"name": "b", "source": hospital.file(visits(2)), "unit": "id"})
        )
    changed = hospital.spec.dataset.replace(source=pd.DataFrame(visits(5, ward="C")))
    workspace.register(hospital.spec.replace(dataset=changed))
    assert (hospital.dataset.version, hospital.rows()) == (4, {5: MONTH})


def test_rows_that_waited_for_their_month_are_not_erased_without_a_word(workspace, tmp_path):
    early = visits(2, 5, id="early")
    hospital = Hospital(workspace, tmp_path, [*visits(1), *early])
    assert "3 rows for 2025-02" in hospital.held([*early[:2], *visits(2)])["data.update_displaced"].message
    hospital.update([*early, *visits(2)])
    assert hospital.rows() == {1: MONTH, 2: (61, 640.5)}
