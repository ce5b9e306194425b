"""`fivelock inspect` and `fivelock init`: a steward's first look at a file."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from fivelock.cli.options import AsJson, Folder, require_writable, write_file
from fivelock.cli.printing import CONFIDENTIAL, print_json, print_table, progress_bar, say, warn
from fivelock.spec.errors import BadInput

if TYPE_CHECKING:
    from fivelock.spec.reading import ReadSettings
    from fivelock.tables import Profile
    from fivelock.workspace import Staged, Workspace

_PREVIEW_COLUMNS, _PREVIEW_CHARACTERS = 6, 24

File: TypeAlias = Annotated[str, typer.Argument(metavar="FILE", help="A table's file, or an allowed database URL.")]
Sheet: TypeAlias = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
Member: TypeAlias = Annotated[str | None, typer.Option(help="The table of a database, or the file in a zip archive.")]
Encoding: TypeAlias = Annotated[str | None, typer.Option(help="Such as utf-8, windows-1252 or gbk.")]
Delimiter: TypeAlias = Annotated[str | None, typer.Option(help='One character, or "tab".')]
Decimal: TypeAlias = Annotated[str | None, typer.Option(help='The decimal mark: "." or ",".')]
DateOrder: TypeAlias = Annotated[str | None, typer.Option("--date-order", "--date_order", help="dmy, mdy or ymd.")]
SkipRows: TypeAlias = Annotated[int | None, typer.Option("--skip-rows", "--skip_rows", help="Lines above the header.")]
Header: TypeAlias = Annotated[bool | None, typer.Option(help="Whether the first row holds the column names.")]
FooterRows: TypeAlias = Annotated[int | None, typer.Option(help="Rows at the end that are not data.")]
SkipBadRows: TypeAlias = Annotated[bool | None, typer.Option(help="Leave out rows with the wrong number of fields.")]
Missing: TypeAlias = Annotated[
    list[str] | None, typer.Option(help="What stands for a missing value. Repeat it, or list them with commas.")
]
Names: TypeAlias = Annotated[
    list[str] | None, typer.Option(help="The column names of a file with no header. Repeat it, or use commas.")
]


def _listed(values: list[str] | None) -> list[str] | None:
    """A flag that is given once is a line of CSV."""
    return next(csv.reader(values[0].splitlines()[:1]), []) if values and len(values) == 1 else values or None


def read_settings(context: typer.Context) -> "ReadSettings":
    from fivelock.spec.reading import ReadSettings

    given = {name: context.params[name] for name in ReadSettings.model_fields}
    try:
        return ReadSettings.parse(given | {name: _listed(list(given[name] or ())) for name in ("missing", "names")})
    except BadInput as error:
        raise BadInput("\n".join(f"--{line}" for line in str(error).splitlines())) from None


@contextmanager
def _staged(file: str, settings: "ReadSettings", folder: Path | None) -> Iterator[tuple["Workspace", "Staged"]]:
    from fivelock.workspace import Workspace

    workspace = Workspace(folder)
    with progress_bar() as progress:
        staged = workspace.stage(file, file, settings, progress)
    with staged:
        yield workspace, staged


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def _cut(text: str) -> str:
    return text if len(text) <= _PREVIEW_CHARACTERS else text[: _PREVIEW_CHARACTERS - 1] + "…"


def _print_profile(profile: "Profile", settings: dict[str, object], preview: list[list[str | None]]) -> None:
    say(CONFIDENTIAL, "bold red")
    say(f"{profile.rows:,} rows, {len(profile.columns):,} columns.", "bold")
    say("Read with: " + (", ".join(f"{name} = {value!r}" for name, value in settings.items()) or "no settings") + ".")
    say(f"Likely id of a person: {', '.join(profile.unit_candidates) or 'none found'}.")
    for note in profile.notes:
        say(f"Note: {note}", "yellow")
    say()
    figures = [(c.name, c.type, c.missing, c.distinct, c.min, c.max, c.sum) for c in profile.columns]
    headings = ["column", "type", "missing", "distinct", "min", "max", "sum"]
    print_table(headings, ([_cell(figure) for figure in row] for row in figures), right=range(2, 7))
    if preview:
        names = [column.name for column in profile.columns]
        more = f", in the first {_PREVIEW_COLUMNS} columns (--json has all)" if len(names) > _PREVIEW_COLUMNS else ""
        say()
        say(f"The first rows as read{more}:", "bold")
        print_table(names[:_PREVIEW_COLUMNS], ([_cut(c or "") for c in row[:_PREVIEW_COLUMNS]] for row in preview))


def inspect(
    context: typer.Context,
    file: File,
    sheet: Sheet = None,
    table: Member = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    skip_rows: SkipRows = None,
    header: Header = None,
    footer_rows: FooterRows = None,
    skip_bad_rows: SkipBadRows = None,
    missing: Missing = None,
    names: Names = None,
    rows: Annotated[int, typer.Option(min=0, max=1000, help="How many rows to preview.")] = 5,
    workspace: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Show a steward how a file is read, and what is in it."""
    with _staged(file, read_settings(context), workspace) as (opened, staged):
        opened.note_look(staged)
        profile, frame = staged.table.profile.reveal(), staged.table.preview(rows).reveal()
        settings = staged.table.settings.model_dump(mode="json", exclude_none=True)
    cells = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    preview = [[None if cell is None else _cell(cell) for cell in row] for row in cells]
    if as_json:
        print_json({**profile.to_json(), "confidential": True, "settings": settings, "preview": preview})
    else:
        _print_profile(profile, settings, preview)


def init(
    context: typer.Context,
    file: File,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the spec to this new file.")] = None,
    sheet: Sheet = None,
    table: Member = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    skip_rows: SkipRows = None,
    header: Header = None,
    footer_rows: FooterRows = None,
    skip_bad_rows: SkipBadRows = None,
    missing: Missing = None,
    names: Names = None,
    workspace: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Print a spec to fill in. It takes no bound or key from the data."""
    from fivelock.cli.skeleton import skeleton

    if output:
        require_writable(output)
        if output.is_file():
            raise BadInput(f"{output}: already exists. Choose another name.")
    given = read_settings(context)
    with _staged(file, given, workspace) as (_, staged):
        profile, read = staged.table.profile.reveal(), staged.table.settings
    stem = (read.table or "") if "://" in file else Path(file).name.partition(".")[0]
    name = "".join(filter(str.isprintable, stem)).strip()[:100] or "table"
    # In full, since a source is relative to the spec, and where that will be saved is not known.
    source = file if "://" in file else str(Path(file).absolute())
    text = skeleton(name, source, given, {c.name: c.type for c in profile.columns}, profile.unit_candidates)
    if not profile.unit_candidates:
        warn("No id column was found, so the spec protects single rows. Set unit if a person can have several.")
    if output:
        write_file(output, text.encode())
    if as_json:
        print_json({"spec": text})
    elif output:
        say(f"Wrote {output}. Fill it in, then check it with fivelock check.")
    else:
        typer.echo(text.encode(), nl=False)  # TOML is UTF-8, whatever the terminal is.
