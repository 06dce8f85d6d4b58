// A transform that puts a column in upper case.

import { exportTransform, fault } from "./rtunnel.js";

export const { definition, transform } = exportTransform({
  description: {
    name: "PACKAGE_NAME",
    version: "0.1.0",
    plugins: [
      {
        name: "PLUGIN_NAME",
        role: "transform",
        help: "Puts a column in upper case.",
        example: "PLUGIN_NAME { column = name }",
        options: [{ name: "column", type: "string", required: true, help: "The one to change." }],
      },
    ],
  },

  output(fields, { column }) {
    if (!fields.some(({ name, type }) => name === column && type === "string")) {
      throw fault(`the input has no string column \`${column}\``, "column");
    }
    return fields;
  },

  apply(row, { column }) {
    row.values[column] = row.values[column]?.toUpperCase() ?? null;
    return row;
  },
});
