"""`fivelock ledger` and `fivelock report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fivelock.cli.options import AsJson, Folder, Name, require_writable, write_file
from fivelock.cli.printing import print_balance, print_json, print_table, progress_bar, say, warn
from fivelock.spec.errors import BadInput

if TYPE_CHECKING:
    from fivelock.privacy.accounting import Account
    from fivelock.workspace import Entry


def entry_json(entry: "Entry", account: "Account") -> dict[str, object]:
    return {**vars(entry), "cost": entry.cost and account.figures(entry.cost)}


def ledger(
    name: Name,
    verify: Annotated[bool, typer.Option("--verify", help="Say that the chain and the balance were checked.")] = False,
    workspace: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Show a dataset's balance and events. Exits with 3 if the ledger was altered."""
    from fivelock import Workspace

    dataset = Workspace(workspace).dataset(name)
    # Always checked: a balance from an altered ledger must not be shown as if it were sound.
    fault, entries, balance = dataset.fault(), dataset.entries(), dataset.balance()
    account = balance.account
    if as_json:
        events = [entry_json(entry, account) for entry in entries]
        document = {"name": name, "version": dataset.version, "budget": balance.to_json(), "events": events}
        print_json({**document, "verified": fault is None, "fault": fault})
    else:
        say(f"{name}, version {dataset.version} of the data", "bold")
        rows = [
            [
                str(entry.number),
                entry.at[:16].replace("T", " "),
                entry.actor,
                entry.summary,
                account.words(entry.cost) if entry.cost else "",
                f"{entry.share_spent:.1%}",
            ]
            for entry in entries
        ]
        print_table(["#", "when (UTC)", "who", "what", "charge", "spent"], rows, right=(0, 4, 5))
        print_balance(balance)
        if verify and not fault:
            say("The chain is unbroken, and the balance is the sum of the charges.", "green")
            say(f"The last event's hash is {entries[-1].hash}.")
    if fault:
        warn(f"The ledger has been altered. {fault} Restore the workspace from a backup.", "bold red")
        raise typer.Exit(3)


def report(
    name: Name,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write: .pdf or .html.")],
    confidential: Annotated[
        bool, typer.Option("--confidential", help="The steward's edition, with facts from the rows. It is recorded.")
    ] = False,
    workspace: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Write a dataset's report: the guarantee, the lights, the releases and the ledger."""
    from fivelock import Workspace
    from fivelock.report import render_html, render_pdf

    kind = {".pdf": "PDF", ".html": "HTML", ".htm": "HTML"}.get(output.suffix.lower())
    if kind is None:
        raise BadInput(f"{output}: the report's name must end in .pdf or .html.")
    require_writable(output)
    dataset = Workspace(workspace).dataset(name)
    with progress_bar():
        content = render_pdf(dataset, confidential) if kind == "PDF" else render_html(dataset, confidential).encode()
    write_file(output, content, private=confidential)
    dataset.record_export(f"the {'confidential ' if confidential else ''}report as {kind}")
    fault = dataset.fault()
    if as_json:
        print_json({"report": str(output), "confidential": confidential, "fault": fault})
    else:
        say(f"Wrote {output}." + (" It is CONFIDENTIAL: it holds facts from the rows." if confidential else ""))
    if fault:
        warn(f"The ledger has been altered, and the report says so. {fault}", "bold red")
        raise typer.Exit(3)
