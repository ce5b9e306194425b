import hashlib
from dataclasses import fields, replace

import pytest

from fivelock.ledger import Event, first_fault
from fivelock.ledger.chain import Head, digest, following

AT = "2026-01-02T03:04:05+00:00"


def chain_of(length):
    events, head = [], Head()
    for n in range(length):
        events.append(following(head, dataset="pay", kind="release", at=AT, actor="zoë", body=f"[{n}]", key=None))
        head = Head(events[-1].number, events[-1].hash)
    return events


def test_the_hash_recipe_is_the_one_that_stored_ledgers_use():
    text = f'["pay",1,"release","{AT}","zo\\u00eb","[0]",null,"{"0" * 64}"]'
    assert chain_of(1)[0].hash == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize("length", [0, 1, 5])
def test_an_untouched_chain_has_no_fault(length):
    assert first_fault(chain_of(length)) is None


@pytest.mark.parametrize("field", [field.name for field in fields(Event)])
@pytest.mark.parametrize("number", [1, 3, 5])
def test_an_edit_to_any_field_names_its_event(field, number):
    events = chain_of(5)
    events[number - 1] = replace(events[number - 1], **{field: 9 if field == "number" else ""})
    assert first_fault(events).startswith(f"Event {number} was edited")


def test_an_edit_with_a_fresh_hash_is_exposed_by_the_next_event():
    events = chain_of(5)
    edited = replace(events[2], body="[]")
    events[2] = replace(edited, hash=digest(edited))
    assert first_fault(events).startswith("Event 3 was edited or replaced")


@pytest.mark.parametrize(
    ("kept", "fault"),
    [
        ([2, 3, 4, 5], "Event 1 was removed."),
        ([1, 2, 4, 5], "Event 3 was removed."),
        ([1, 5], "Events 2 to 4 were removed."),
        ([1, 3, 2, 4, 5], "Event 2 is out of order"),
        ([5, 4, 3, 2, 1], "Event 1 is out of order"),
        ([1, 2, 2], "Event 2 appears twice."),
    ],
)
def test_removed_and_reordered_events_are_named(kept, fault):
    events = chain_of(5)
    assert first_fault([events[number - 1] for number in kept]).startswith(fault)


@pytest.mark.parametrize(
    ("kept", "fault"), [([1, 3, 2, 4], "Event 2 is out of order"), ([1, 3, 4], "Event 2 was edited, or removed")]
)
def test_renumbering_hides_nothing(kept, fault):
    events = chain_of(4)
    assert first_fault([replace(events[old - 1], number=new) for new, old in enumerate(kept, 1)]).startswith(fault)
