"""`fivelock backup` and `fivelock restore`."""

from pathlib import Path
from typing import Annotated

import typer

from fivelock.cli.options import AsJson, Folder
from fivelock.cli.printing import print_json, say, warn


def _listed(names: tuple[str, ...]) -> str:
    return ", ".join(f'"{name}"' for name in names) or "no datasets"


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new file to write, such as backup.zip.")],
    workspace: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Copy the whole workspace to one file, even while it is in use. Exits with 3 if the ledger was altered."""
    from fivelock.workspace.backup import back_up

    done = back_up(workspace, file)
    if as_json:
        print_json({"backup": str(file), "made": done.made, "datasets": done.datasets, "events": done.events})
    else:
        say(f"Wrote {file}, with {_listed(done.datasets)} and {done.events} events.")
        say("It is CONFIDENTIAL and not encrypted: it holds the rows, the signing key and the config.", "bold")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `fivelock backup` wrote.")],
    over_newer: Annotated[
        str | None,
        typer.Option(metavar="REASON", help="Go on though the workspace is newer. Events that still verify are kept."),
    ] = None,
    workspace: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Put a backup back, or move a ledger to another database. Exits with 3 if the workspace is newer."""
    from fivelock.workspace.restore import restore_backup

    done = restore_backup(workspace, file, over_newer=over_newer)
    if as_json:
        kept, lost = sum(each.kept for each in done.outcomes), sum(each.lost for each in done.outcomes)
        document = {"made": done.made, "datasets": done.datasets, "kept": kept, "lost": lost}
        print_json({**document, "set_aside": done.set_aside and str(done.set_aside)})
    else:
        say(f"Restored {_listed(done.datasets)} from the backup of {done.made[:16].replace('T', ' ')} UTC.")
        if any(each.kept for each in done.outcomes):
            say("The events since then that still verify were kept.")
        if done.set_aside:
            say(f"What this replaced is in {done.set_aside}.")
        say("The restore is in the ledger, and every report will say so.")
    for each in done.outcomes:
        if each.lost:
            warn(f"{each.title} lost at least {each.lost} of its events. Any charge there is not counted.", "bold red")
