"""`fivelock audit`: tests a mechanism."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from fivelock.cli.options import AsJson
from fivelock.spec.errors import BadInput


def audit(
    target: Annotated[str, typer.Argument(help="FILE.py:FUNCTION, or a library: opendp, pydp or diffprivlib.")],
    epsilon: Annotated[float, typer.Option(help="The ε that is claimed.")],
    delta: Annotated[float, typer.Option(help="The δ that is claimed.")] = 0.0,
    sensitivity: Annotated[float, typer.Option(help="The most by which neighbouring inputs differ.")] = 1.0,
    claims: Annotated[
        Literal["laplace", "gaussian"] | None, typer.Option(help="Also test that the noise has this distribution.")
    ] = None,
    bounds: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The function takes a list, one value for each person."),
    ] = None,
    inputs: Annotated[
        Literal["bits", "whole", "real", "any"] | None,
        typer.Option(help="The numbers that it must handle. By default, the kind that it returns."),
    ] = None,
    low_bits: Annotated[bool, typer.Option(help="Look for floating-point leaks.")] = True,
    seconds: Annotated[float, typer.Option(help="The time allowed.")] = 24.0,
    max_calls: Annotated[int, typer.Option(help="The calls allowed.")] = 4_000_000,
    as_json: AsJson = False,
) -> None:
    """Test a mechanism against the privacy that it claims. This runs the file."""
    from fivelock.audit import audit_function, audit_library, load_function

    is_library = ":" not in target and not target.endswith(".py")
    if is_library and (bounds or inputs or claims == "gaussian"):
        raise BadInput("A library's Laplace mechanism takes no --bounds, --inputs or --claims gaussian.")
    if sys.stderr.isatty():
        typer.echo(f"Auditing {target} for up to {seconds:g} s…", err=True)
    with _silenced():
        if is_library:
            result = audit_library(
                target, epsilon, delta, sensitivity=sensitivity, low_bits=low_bits, seconds=seconds, max_calls=max_calls
            )
        else:
            result = audit_function(
                load_function(target),
                epsilon,
                delta,
                sensitivity=sensitivity,
                claims=claims,
                bounds=bounds,
                inputs=inputs,
                low_bits=low_bits,
                seconds=seconds,
                max_calls=max_calls,
                reload=lambda: load_function(target),
            )
    if as_json:
        typer.echo(json.dumps(asdict(result) | {"summary": result.summary}, indent=2, allow_nan=False))
    else:
        typer.secho(result.summary, fg="red" if result.violation else "green", bold=True)
        for finding in result.findings:
            typer.echo(f"\n{finding.status} {finding.code}\n  {finding.message}\n  Fix: {finding.fix}")
        typer.echo(f"\nThe chance of a false alarm is at most {1 - result.confidence:.0e}.")
        if not result.violation:
            typer.echo("A test can refute a guarantee, but never prove one.")
    if result.violation:
        raise typer.Exit(3)


@contextmanager
def _silenced() -> Iterator[None]:
    """Discards what the audited code prints, from Python or from C. It may print on each of millions of calls."""
    _flush()
    kept = {number: os.dup(number) for number in (1, 2)}
    with Path(os.devnull).open("w", encoding="utf-8") as sink, redirect_stdout(sink), redirect_stderr(sink):
        for number in kept:
            os.dup2(sink.fileno(), number)
        try:
            yield
        finally:
            _flush()
            for number, original in kept.items():
                os.dup2(original, number)
                os.close(original)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream:
            stream.flush()
    if os.name == "posix":
        import ctypes

        ctypes.CDLL(None).fflush(None)
