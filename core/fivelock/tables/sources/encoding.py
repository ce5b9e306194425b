"""Which encoding a text file is in."""

import codecs
import re
from pathlib import Path

from fivelock.spec.errors import BadInput

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CHUNK = 2**20
_SAMPLE_WORDS = 5000
# For each East Asian encoding, the bytes of its everyday characters.
_EVERYDAY = {
    "cp932": rb"[\x81-\x83\x88-\x98][\x40-\xfc]",
    "gb18030": rb"[\xa1\xa3\xb0-\xd7][\xa1-\xfe]",
}
_OTHERS = ["cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "big5", "cp949", "euc_jp"]


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _is_utf8(path: Path) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    with path.open("rb") as file:
        try:
            while chunk := file.read(_CHUNK):
                decoder.decode(chunk)
        except UnicodeDecodeError:
            return False
    return True


def _foreign_words(path: Path) -> list[bytes]:
    """Words with a byte beyond ASCII, however far into the file they are. No encoding splits a character at these."""
    words: list[bytes] = []
    with path.open("rb") as file:
        while len(words) < _SAMPLE_WORDS and (chunk := file.read(_CHUNK) + file.readline(_CHUNK)):
            if not chunk.isascii():
                words += [word for word in re.split(rb"[\x00-\x2f:;]+", chunk) if not word.isascii()]
    return words[:_SAMPLE_WORDS]


def _looks_western(word: bytes) -> bool:
    """Accents come one or two at a time among plain letters, and signs such as € stand alone."""
    if re.search(rb"[\x80-\xff]{3}|[\x81-\x89\x8b\x8d\x8f\x90\x9d].", word):
        return False
    return not re.search(rb"[\x80-\xff]{2}|[\x8a-\x9f][@-~][\x80-\xff]", word) or bool(re.search(rb"[a-zA-Z]{2}", word))


def _everyday_share(sample: bytes, encoding: str) -> float:
    if not _decodes(sample, encoding):
        return 0
    letters = [letter for letter in sample.decode(encoding) if not letter.isascii()]
    return sum(bool(re.fullmatch(_EVERYDAY[encoding], letter.encode(encoding))) for letter in letters) / len(letters)


def _legacy(words: list[bytes]) -> str | None:
    # The library weighs letters by their frequency in prose, and misjudges the few names in a table. So the three
    # encodings that spreadsheets mostly write are tried first, by their shape.
    sample = b" ".join(words)
    if _decodes(sample, "cp1252") and sum(map(_looks_western, words)) >= 0.8 * len(words):
        return "cp1252"
    for encoding in _EVERYDAY:
        if _everyday_share(sample, encoding) >= 0.85:
            return encoding
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=_OTHERS).best()
    return best.encoding if best else None


def detect_encoding(path: Path, notes: list[str]) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    # In UTF-16, every delimiter and digit has a zero byte, always on the same side.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > 1 + len(head) / 16 + 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", head)) > 1 + len(head) / 50:
        raise BadInput("is not a table in a known format. Save it as CSV, xlsx, Parquet or JSON Lines.")
    if _is_utf8(path):
        return "utf-8"
    words = _foreign_words(path)
    # Read as any one encoding, a mixed file would spell one person's name in two ways.
    valid = [word.decode() for word in words if _decodes(word, "utf-8")]
    if sum(bool(re.search("[À-ÿ][a-z]|[a-z][À-ÿ]", word)) for word in valid) > len(words) / 10 or (
        len(valid) > 0.9 * len(words)
    ):
        raise BadInput("is partly UTF-8 and partly not. Save all of it as UTF-8, or set encoding.")
    if (encoding := _legacy(words)) is None:
        raise BadInput('is in an encoding that could not be detected. Set encoding, for example to "windows-1252".')
    encoding = {"cp1252": "windows-1252"}.get(encoding, encoding)
    notes.append(f"The text is not UTF-8, and is read as {encoding}. If letters look wrong, set encoding.")
    return encoding
