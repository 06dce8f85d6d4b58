"""Runs a row-by-row source, transform or sink on rtunnel's batches, and accounts for every row."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar, TypeVar

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import report
from wit_world.imports.types import Batch, Fault

from columns import Json, decode, decode_rows, encode, encode_rows

BATCH_ROWS = 1000

T = TypeVar("T")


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


def _require_fixed_columns(inputs: list[Json]) -> None:
    if any(table["open"] for table in inputs):
        raise fault("its input needs fixed columns; give the source a schema")


def _each_row(batch: Batch, fields: list[Json], work: Callable[[Row], T]) -> list[T]:
    """Gives a result for each row that is not rejected."""
    results = []
    for row in to_rows(batch, fields):
        try:
            # A copy, since a row is rejected as it arrived.
            results.append(work(replace(row, values=dict(row.values))))
        except BadRow as reason:
            report.reject(report.Rejected_Rows(to_batch(batch.table, fields, [row])), str(reason))
    return results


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
            _require_fixed_columns(inputs)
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
            results = _each_row(input, fields, self.transform.apply)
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


class RowSource(ABC):
    description: ClassVar[Json]

    def __init__(self, options: Json) -> None:
        self.options = options

    @abstractmethod
    def fields(self) -> list[Json]:
        """The columns of its one table."""

    @abstractmethod
    def rows(self, after: Json | None) -> Iterator[tuple[Json, Json]]:
        """Gives each row's values and position. A continued job passes the last such position."""


def export_source(plugin: type[RowSource]) -> tuple[type, type]:
    """Gives `Definition` and `Source`. There is one split, which holds a position."""
    from wit_world.exports import source

    class Definition(exports.Definition):
        def describe(self) -> str:
            return json.dumps(plugin.description)

        def plan(self, context: str) -> str:
            block = json.loads(context)
            path = {"table": block["output_name"] or "default"}
            table = {"path": path, "fields": plugin(block["options"]).fields()}
            return json.dumps({"outputs": [table], "resumable": True})

    class Source(exports.Source):
        block: ClassVar[Json]
        splits: ClassVar[list[str]]
        unread: ClassVar[Iterator[tuple[Json, Json]] | None] = None
        position: ClassVar[Json | None] = None
        is_exhausted: ClassVar[bool] = False

        def discover(self, context: str) -> str:
            return Definition().plan(context)

        def open_enumerator(self, context: str, state: bytes | None) -> None:
            Source.splits = json.loads(state) if state else ["null"]

        def survey(self) -> bool:
            return True

        def next_split(self, reader: int) -> source.Assignment:
            if not self.splits:
                return source.Assignment_Exhausted()
            return source.Assignment_Split(self.splits.pop().encode())

        def return_splits(self, splits: list[bytes]) -> None:
            self.splits.extend(split.decode() for split in splits)

        def snapshot_enumerator(self, checkpoint: int) -> bytes:
            return json.dumps(self.splits).encode()

        def open_reader(self, context: str) -> None:
            Source.block = json.loads(context)

        def assign(self, assignment: source.Assignment) -> None:
            Source.is_exhausted = isinstance(assignment, source.Assignment_Exhausted)
            if isinstance(assignment, source.Assignment_Split):
                Source.position = json.loads(assignment.value)
                Source.unread = plugin(self.block["options"]).rows(Source.position)

        def read(self) -> source.Reading:
            page = list(islice(Source.unread or iter([]), BATCH_ROWS))
            if not page:
                Source.unread = None
                return source.Reading_Done() if self.is_exhausted else source.Reading_NeedsSplit()
            Source.position = page[-1][1]
            rows = [Row(values, 0, b"") for values, _ in page]
            return source.Reading_Rows(to_batch(0, self.block["outputs"][0]["fields"], rows))

        def snapshot_reader(self, checkpoint: int) -> list[bytes]:
            return [json.dumps(self.position).encode()] if Source.unread else []

        def checkpoint_complete(self, checkpoint: int) -> None:
            pass

        def abort(self) -> None:
            pass

    return Definition, Source


class RowSink(ABC):
    description: ClassVar[Json]
    appends: ClassVar[bool] = False
    """Set this if a row that is written again would be there twice."""

    def __init__(self, options: Json) -> None:
        self.options = options

    @abstractmethod
    def write(self, row: Row) -> None:
        """Returns once the row is written. May raise BadRow."""


def export_sink(plugin: type[RowSink]) -> tuple[type, type]:
    """Gives `Definition` and `Sink`."""
    from wit_world.exports import sink

    class Definition(exports.Definition):
        def describe(self) -> str:
            return json.dumps(plugin.description)

        def plan(self, context: str) -> str:
            _require_fixed_columns(json.loads(context)["inputs"])
            return json.dumps({"outputs": [], "appends": plugin.appends})

    class Sink(exports.Sink):
        block: ClassVar[Json]
        writers: ClassVar[list[RowSink]]

        def open_writer(self, context: str, states: list[bytes]) -> None:
            Sink.block = json.loads(context)
            Sink.writers = [plugin(options) for options in self.block["table_options"]]

        def write(self, input: Batch) -> None:
            table, fields = input.table, self.block["inputs"][input.table]["fields"]
            written = _each_row(input, fields, self.writers[table].write)
            report.count(table, "accepted", len(written))

        def prepare_commit(self, checkpoint: int, last: bool) -> sink.Prepared:
            return sink.Prepared(None, None)

        def open_committer(self, context: str) -> None:
            pass

        def begin(self, resumed: bool) -> None:
            pass

        def flush(self) -> None:
            pass

        def commit(self, checkpoint: int, commits: list[bytes], last: bool) -> None:
            pass

        def abort(self, commits: list[bytes]) -> None:
            pass

    return Definition, Sink
