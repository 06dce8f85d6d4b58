"""A source that counts."""

from collections.abc import Iterator
from typing import ClassVar

from columns import Json
from rtunnel import RowSource, export_source

COUNT: Json = {"integer": {"min": 0, "max": 1 << 31}}
PLUGIN: Json = {
    "name": "PLUGIN_NAME",
    "role": "source",
    "help": "Counts from 1, with each number's square.",
    "example": "PLUGIN_NAME { count = 5000 }",
    "options": [{"name": "count", "type": COUNT, "default": 10, "help": "How far."}],
}


class Squares(RowSource):
    description: ClassVar[Json] = {"name": "PACKAGE_NAME", "version": "0.1.0", "plugins": [PLUGIN]}

    def fields(self) -> list[Json]:
        return [{"name": "n", "type": "bigint"}, {"name": "square", "type": "bigint"}]

    def rows(self, after: Json | None) -> Iterator[tuple[Json, Json]]:
        for n in range(after["n"] + 1 if after else 1, self.options["count"] + 1):
            yield {"n": n, "square": n * n}, {"n": n}


Definition, Source = export_source(Squares)
