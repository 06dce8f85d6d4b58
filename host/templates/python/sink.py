"""A sink that prints JSON."""

import json
from typing import ClassVar

from wit_world.imports import console

from columns import Json
from rtunnel import Row, RowSink, export_sink

PLUGIN: Json = {
    "name": "PLUGIN_NAME",
    "role": "sink",
    "help": "Prints each row as a line of JSON.",
    "capabilities": ["console"],
    "options": [
        {"name": "prefix", "type": "string", "default": "", "help": "What starts each line."}
    ],
}


class JsonLines(RowSink):
    description: ClassVar[Json] = {"name": "PACKAGE_NAME", "version": "0.1.0", "plugins": [PLUGIN]}

    def write(self, row: Row) -> None:
        console.print(f"{self.options['prefix']}{json.dumps(row.values, default=str)}\n".encode())


Definition, Sink = export_sink(JsonLines)
