import pytest

from tests.workspace.support import count, people, spec_of, write_csv


def test_a_run_waits_with_a_pending_id_until_it_is_approved(fivelock, save, table):
    spec = save(spec_of(table, count(0.3, purpose="Staffing")))
    assert fivelock("policy", "--json").json == {"policy": None}
    assert "0.2" in fivelock("policy", "approve_share=0.2", "--reason", "A second look").out
    assert "would wait" in fivelock("check", spec).out
    waiting = fivelock("run", spec, "--json")
    asked = waiting.json["pending"]
    assert (waiting.status, fivelock("ledger", "staff", "--json").json["budget"]["share_spent"]) == (3, 0)
    assert f"pending {asked}" in waiting.err
    assert all(words in fivelock("requests").out for words in (asked, "Staffing", "Plan:", "0.0% to 30.0%"))
    assert fivelock("approve", "staff", asked, "--comment", "Fine").status == 3
    assert "Waived" in fivelock("approve", "staff", asked, "--comment", "Fine", "--alone").out
    fivelock("freeze", "staff", "--reason", "An incident")
    assert "An incident" in fivelock("run", spec).err
    fivelock("unfreeze", "staff", "--reason", "Closed")
    assert fivelock("run", spec).status == 0
    asked = fivelock("run", save(spec_of(table, count(0.4))), "--json").json["pending"]
    fivelock("reject", "staff", asked, "--comment", "Too much")
    assert [each["status"] for each in fivelock("requests", "--all", "--json").json["requests"]] == ["used", "rejected"]


def test_a_steward_allocates_shares_and_deletes(fivelock, save, table, tmp_path):
    fivelock("run", save(spec_of(table)))
    second = fivelock("run", save(spec_of(write_csv(tmp_path / "b.csv", people(shift=1)), count(0.2), name="b")))
    assert (second.status, "fivelock overlap b staff" in second.err, "staff" in second.out) == (0, True, False)
    assert fivelock("overlap", "b", "--json").json == {"overlaps": ["staff"]}
    fivelock("overlap", "b", "staff", "--share", "--reason", "The same people")
    options = "--by", "weight", "--member", "me=local", "--expires", "2999-01-01", "--json"
    mine, north = fivelock("allocate", "staff", "me=1", "north=3", *options).json["allocations"]
    assert (mine["left"]["epsilon"], north["members"], north["expires"]) == (0.2, ["group:north"], "2999-01-01")
    assert "ε 0.6 is neither" in fivelock("allocate", "staff", "--withdraw", "north").out
    assert "Erased the rows" in fivelock("delete", "staff", "--reason", "Done").out
    assert fivelock("ledger", "staff", "--verify").status == 0


@pytest.mark.parametrize(
    "line",
    [
        "policy approve_share=2 --reason x",
        "policy aprove_share=0.1 --reason x",
        "policy approve_share=0.1",
        "allocate staff north",
        "allocate staff north=lots",
        "allocate staff north=nan",
        "allocate staff north=0.1 --expires soon",
        "allocate staff north=0.1 --member south=ann",
        "overlap staff other",
        "approve nothing 1 --comment x",
    ],
)
def test_bad_input_exits_with_2(fivelock, line):
    done = fivelock(*line.split())
    assert done.status == 2
    assert line.startswith("approve") or "no dataset" not in done.err
