"""The engine's SQL in Spark's dialect. sqlglot does the spelling; this mends where the same words compute otherwise."""

from collections.abc import Mapping

import sqlglot
from sqlglot import exp

_WIDE = "DECIMAL(38, 0)"
"""Stands for HUGEINT. It holds the square of any 64-bit integer."""
_SPLIT = 2**62
_WIDE_FLOOR = sqlglot.parse_one(
    f"(CAST(floor(x / {_SPLIT}D) AS {_WIDE}) * {_SPLIT} + floor(x - CAST(floor(x / {_SPLIT}D) AS DOUBLE) * {_SPLIT}D))",
    read="spark",
)
"""Spark's floor of a double stops at 2⁶³, and its cast keeps only 17 digits. Each half of this is exact."""
_RENAMED = {"fsum": "sum", "favg": "avg"}
"""For the steward's exact statistics. A release adds only integers."""


def for_spark(sql: str, views: Mapping[str, str]) -> str:
    """`views` gives the session's name for each table that the statement reads."""
    tree = sqlglot.parse_one(sql, read="duckdb")
    for node in reversed(list(tree.dfs())):
        if isinstance(node, exp.Table) and node.name in views:
            node.replace(exp.table_(views[node.name], alias=node.alias_or_name))
        elif isinstance(node, exp.Sum) and not _is_cast(node.parent, "BIGINT"):
            # DuckDB adds integers in 128 bits, where Spark's 64 would wrap and let a unit slip under its cap.
            node.set("this", exp.Cast(this=node.this, to=exp.DataType.build(_WIDE)))
        elif isinstance(node, exp.Cast) and _is_cast(node, "HUGEINT"):
            if isinstance(node.this, exp.Floor):
                node.replace(_wide_floor(node.this.this))
            else:
                node.set("to", exp.DataType.build(_WIDE))
        elif isinstance(node, exp.Trunc) and _is_cast(node.parent, "BIGINT"):
            # Spark's own trunc is for dates. Its cast goes toward zero.
            node.replace(node.this)
        elif isinstance(node, exp.Anonymous) and node.name.lower() in _RENAMED:
            node.set("this", _RENAMED[node.name.lower()])
        elif isinstance(node, exp.PercentileCont):
            node.replace(exp.Anonymous(this="percentile", expressions=[node.this, node.expression]))
    return tree.sql(dialect="spark", copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE)


def _is_cast(node: object, to: str) -> bool:
    return isinstance(node, exp.Cast) and node.to.this == exp.DataType.build(to, dialect="duckdb").this


def _wide_floor(value: exp.Expr) -> exp.Expr:
    return _WIDE_FLOOR.transform(lambda node: exp.paren(value) if isinstance(node, exp.Column) else node)
