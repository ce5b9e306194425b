"""The few Arrow idioms that reading cells is built from."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def matches(texts: pa.Array, pattern: str) -> pa.Array:
    """Whether each whole text fits the pattern; false where it is null."""
    if texts.null_count == len(texts):
        # Compiling a pattern costs more than a small column does.
        return texts.is_valid()
    return pc.match_substring_regex(texts, f"^(?:{pattern})$").fill_null(False)


def only(values: pa.Array, mask: pa.Array) -> pa.Array:
    """The values where the mask is true, and null elsewhere."""
    return pc.if_else(mask, values, pa.scalar(None, values.type))


def amend(values: pa.Array, mask: pa.Array, source: pa.Array, make: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """`values`, with `make(source)` where the mask is true. Slow work is thus spent only on the cells that need it."""
    return pc.replace_with_mask(values, mask, make(source.filter(mask))) if mask.true_count else values


def each(texts: pa.Array, convert: Callable[[str], object], kind: pa.DataType) -> pa.Array:
    """A Python function of each text, called once for each distinct one."""
    coded = texts.dictionary_encode()
    return pa.array([convert(text) for text in coded.dictionary.to_pylist()], kind).take(coded.indices)


def flags(mask: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(mask.fill_null(False).to_numpy(zero_copy_only=False), dtype=np.bool_)
