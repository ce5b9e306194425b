"""Small pieces of the sentences in notes and messages."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(texts: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(f'"{text if len(text) <= 60 else text[:59] + "…"}"' for text in texts[:most])
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def size(number: int) -> str:
    return f"{number / 2**30:,.0f} GB" if number >= 2**30 else f"{number / 2**20:,.0f} MB"
