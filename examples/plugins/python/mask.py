"""The Mask transform: hides email addresses and card numbers in free text."""

import re
from typing import ClassVar

from columns import Json
from rtunnel import BadRow, Row, RowTransform, export, fault

EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@(?=[\w-]+\.\w)")
CARD = re.compile(r"\b(?:\d[ -]?){9,15}(\d{4})\b")


class Mask(RowTransform):
    description: ClassVar[Json] = {
        "name": "example-mask",
        "version": "0.1.0",
        "plugins": [
            {
                "name": "Mask",
                "role": "transform",
                "help": "Hides email addresses, and card numbers but for their last four digits.",
                "options": [
                    {
                        "name": "columns",
                        "type": {"list": "string"},
                        "required": True,
                        "help": "The string columns to search.",
                    },
                    {
                        "name": "action",
                        "type": {"choice": ["mask", "drop", "reject"]},
                        "default": "mask",
                        "help": "What to do with a row that holds either.",
                    },
                ],
            }
        ],
    }

    def output(self, fields: list[Json]) -> list[Json]:
        strings = [field["name"] for field in fields if field["type"] == "string"]
        for index, name in enumerate(self.options["columns"]):
            if name not in strings:
                raise fault(f"the input has no string column `{name}`", "columns", str(index))
        return fields

    def apply(self, row: Row) -> Row | None:
        for name in self.options["columns"]:
            text = row.values[name]
            masked = text and CARD.sub(r"****\1", EMAIL.sub("***@", text))
            if masked != text and self.options["action"] == "drop":
                return None
            if masked != text and self.options["action"] == "reject":
                raise BadRow(f"the column `{name}` holds personal data")
            row.values[name] = masked
        return row


Definition, Transform = export(Mask)
