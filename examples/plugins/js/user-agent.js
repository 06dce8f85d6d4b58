// The UserAgent transform: names the browser and the system in a User-Agent header.

import { BadRow, exportTransform, fault } from "./rtunnel.js";

// In this order, since each also claims to be those after it.
const BROWSERS = { Edge: /Edg\w*\//, Firefox: /Firefox\//, Chrome: /Chrome\//, Safari: /Safari\// };
const SYSTEMS = {
  Android: /Android/,
  iOS: /iPhone|iPad/,
  Windows: /Windows/,
  macOS: /Mac OS X/,
  Linux: /Linux/,
};
const BOT = /bot\b|crawler|spider/i;

/** @type {(patterns: Record<string, RegExp>, header: string) => string | null} */
const firstMatch = (patterns, header) =>
  Object.keys(patterns).find((name) => patterns[name].test(header)) ?? null;

export const { definition, transform } = exportTransform({
  description: {
    name: "example-user-agent",
    version: "0.1.0",
    plugins: [
      {
        name: "UserAgent",
        role: "transform",
        help: "Adds the columns browser and os, which are null where unknown.",
        options: [
          { name: "column", type: "string", required: true, help: "The column with the header." },
          {
            name: "bots",
            type: { choice: ["keep", "drop", "reject"] },
            default: "keep",
            help: "What to do with a crawler's row.",
          },
        ],
      },
    ],
  },

  output(fields, { column }) {
    if (!fields.some(({ name, type }) => name === column && type === "string")) {
      throw fault(`the input has no string column \`${column}\``, "column");
    }
    const added = ["browser", "os"];
    const taken = fields.find(({ name }) => added.includes(name));
    if (taken) throw fault(`the input already has a column \`${taken.name}\`; rename it`);
    return [...fields, ...added.map((name) => ({ name, type: "string" }))];
  },

  apply(row, { column, bots }) {
    const header = row.values[column] ?? "";
    if (bots === "drop" && BOT.test(header)) return null;
    if (bots === "reject" && BOT.test(header)) throw new BadRow("the visitor is a crawler");
    row.values.browser = firstMatch(BROWSERS, header);
    row.values.os = firstMatch(SYSTEMS, header);
    return row;
  },
});
