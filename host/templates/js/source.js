// A source that counts.

import { exportSource } from "./rtunnel.js";

const COUNT = { integer: { min: 0, max: 2 ** 31 } };

export const { definition, source } = exportSource({
  description: {
    name: "PACKAGE_NAME",
    version: "0.1.0",
    plugins: [
      {
        name: "PLUGIN_NAME",
        role: "source",
        help: "Counts from 1, with each number's square.",
        example: "PLUGIN_NAME { count = 5000 }",
        options: [{ name: "count", type: COUNT, default: 10, help: "How far." }],
      },
    ],
  },

  fields: () => ["n", "square"].map((name) => ({ name, type: "bigint" })),

  *rows(after, { count }) {
    for (let n = (after?.n ?? 0) + 1; n <= count; n++) {
      yield [{ n: BigInt(n), square: BigInt(n) ** 2n }, { n }];
    }
  },
});
