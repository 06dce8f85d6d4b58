// A sink that prints JSON.

import { print } from "rtunnel:plugin/console@1.1.0";
import { exportSink } from "./rtunnel.js";

/** @type {(name: string, value: unknown) => unknown} */
const spell = (_name, value) => (typeof value === "bigint" ? String(value) : value);

export const { definition, sink } = exportSink({
  description: {
    name: "PACKAGE_NAME",
    version: "0.1.0",
    plugins: [
      {
        name: "PLUGIN_NAME",
        role: "sink",
        help: "Prints each row as a line of JSON.",
        capabilities: ["console"],
        options: [{ name: "prefix", type: "string", default: "", help: "What starts each line." }],
      },
    ],
  },

  write(row, { prefix }) {
    print(new TextEncoder().encode(`${prefix}${JSON.stringify(row.values, spell)}\n`));
  },
});
