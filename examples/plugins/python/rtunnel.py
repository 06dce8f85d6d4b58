"""Runs a row-by-row transform on rtunnel's batches, and accounts for every row."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import report
from wit_world.imports.types import Batch, Fault

from columns import Json, decode, decode_rows, encode, encode_rows


@dataclass
class Row:
    values: Json
    kind: int
    """0 insert, 1 update-before, 2 update-after, 3 delete."""
    origin: bytes


class BadRow(Exception):
    """Rejects one row. The job's policy decides what follows."""


def fault(message: str, *option_path: str) -> Err[Fault]:
    """Raise this to stop the job, pointing at the line of an option."""
    return Err(Fault(message, list(option_path), None, False))


def to_rows(batch: Batch, fields: list[Json]) -> list[Row]:
    values = decode_rows(fields, batch.rows, iter(batch.columns))
    origins = [b""] * batch.rows
    if batch.origins:
        origins = decode("bytes", batch.rows, iter([batch.origins]))
    return list(map(Row, values, batch.kinds or bytes(batch.rows), origins))


def to_batch(table: int, fields: list[Json], rows: list[Row]) -> Batch:
    return Batch(
        table=table,
        rows=len(rows),
        fields=None,
        kinds=bytes(row.kind for row in rows),
        columns=encode_rows(fields, [row.values for row in rows]),
        origins=encode("bytes", [row.origin for row in rows])[0],
    )


class RowTransform(ABC):
    description: ClassVar[Json]
    """The component's description, as docs/contract.md gives it."""

    def __init__(self, options: Json) -> None:
        self.options = options

    def output(self, fields: list[Json]) -> list[Json]:
        """Checks an input table's columns, and gives those of its output."""
        return fields

    @abstractmethod
    def apply(self, row: Row) -> Row | None:
        """Gives the changed row, or None to filter it out. May raise BadRow."""


def export(plugin: type[RowTransform]) -> tuple[type, type]:
    """Gives the classes that componentize-py looks for as `Definition` and `Transform`."""

    class Definition(exports.Definition):
        def describe(self) -> str:
            return json.dumps(plugin.description)

        def plan(self, context: str) -> str:
            block = json.loads(context)
            transform, inputs = plugin(block["options"]), block["inputs"]
            if any(table["open"] for table in inputs):
                raise fault("its input needs fixed columns; give the source a schema")
            outputs = [table | {"fields": transform.output(table["fields"])} for table in inputs]
            return json.dumps({"outputs": outputs})

    class Transform(exports.Transform):
        # Kept on the class, since componentize-py makes a new object for each call.
        block: ClassVar[Json]
        transform: ClassVar[RowTransform]

        def open(self, context: str, states: list[bytes]) -> None:
            Transform.block = json.loads(context)
            Transform.transform = plugin(self.block["options"])

        def process(self, input: Batch) -> list[Batch]:
            table = input.table
            fields = self.block["inputs"][table]["fields"]
            results = []
            for row in to_rows(input, fields):
                try:
                    # A copy, since a row is rejected as it arrived.
                    results.append(self.transform.apply(replace(row, values=dict(row.values))))
                except BadRow as reason:
                    report.reject(report.Rejected_Rows(to_batch(table, fields, [row])), str(reason))
            kept = [row for row in results if row]
            report.count(table, "accepted", len(kept))
            report.count(table, "filtered", len(results) - len(kept))
            return [to_batch(table, self.block["outputs"][table]["fields"], kept)] if kept else []

        def tick(self) -> list[Batch]:
            return []

        def finish(self) -> list[Batch]:
            return []

        def snapshot(self, checkpoint: int) -> bytes:
            return b""

    return Definition, Transform
