"""A transform that puts a column in upper case."""

from typing import ClassVar

from columns import Json
from rtunnel import Row, RowTransform, export, fault

PLUGIN: Json = {
    "name": "PLUGIN_NAME",
    "role": "transform",
    "help": "Puts a column in upper case.",
    "example": "PLUGIN_NAME { column = name }",
    "options": [
        {"name": "column", "type": "string", "required": True, "help": "The column to change."}
    ],
}


class Upper(RowTransform):
    description: ClassVar[Json] = {"name": "PACKAGE_NAME", "version": "0.1.0", "plugins": [PLUGIN]}

    def output(self, fields: list[Json]) -> list[Json]:
        name = self.options["column"]
        if not any(field["name"] == name and field["type"] == "string" for field in fields):
            raise fault(f"the input has no string column `{name}`", "column")
        return fields

    def apply(self, row: Row) -> Row | None:
        name = self.options["column"]
        row.values[name] = row.values[name] and row.values[name].upper()
        return row


Definition, Transform = export(Upper)
