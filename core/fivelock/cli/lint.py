"""`fivelock lint`: finds DP mistakes in scripts and notebooks."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fivelock.cli.options import AsJson


def lint(
    files: Annotated[list[Path], typer.Argument(help="Python scripts and Jupyter notebooks.")],
    as_json: AsJson = False,
) -> None:
    """Find differential-privacy mistakes in scripts and notebooks, without running them."""
    from fivelock.audit import lint_file

    findings = [finding for file in dict.fromkeys(files) for finding in lint_file(file)]
    if as_json:
        typer.echo(json.dumps({"findings": [asdict(finding) for finding in findings]}, indent=2))
    else:
        for finding in findings:
            cell = f"cell {finding.cell}:" if finding.cell else ""
            typer.secho(f"{finding.file}:{cell}{finding.line}: {finding.code}", bold=True)
            typer.echo(f"  {finding.message}\n  Fix: {finding.fix}\n")
        count = len(findings)
        typer.echo(f"{count} finding{'s' * (count != 1)}." if count else "No mistakes found.")
    if findings:
        raise typer.Exit(3)
