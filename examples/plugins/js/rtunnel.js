// Runs a row-by-row source, transform or sink on rtunnel's batches, and accounts for every row.

import { count, reject } from "rtunnel:plugin/report@1.1.0";
import { decode, decodeRows, encode, encodeRows } from "./columns.js";

/** @import { Batch, Fault } from "rtunnel:plugin/types@1.1.0" */
/** @import { Field, Json } from "./columns.js" */

/**
 * @typedef {object} Row
 * @property {Json} values
 * @property {number} kind 0 insert, 1 update-before, 2 update-after, 3 delete.
 * @property {Uint8Array} origin
 */

/**
 * @typedef {object} RowTransform
 * @property {Json} description The component's description, as docs/contract.md gives it.
 * @property {(fields: Field[], options: Json) => Field[]} output
 *   Checks an input table's columns, and gives those of its output.
 * @property {(row: Row, options: Json) => Row | null} apply
 *   Gives the changed row, or null to filter it out. May throw a BadRow.
 */

const BATCH_ROWS = 1000;

/** Rejects one row. The job's policy decides what follows. */
export class BadRow extends Error {}

/**
 * Throw this to stop the job, pointing at the line of an option.
 * @type {(message: string, ...optionPath: string[]) => Fault}
 */
export const fault = (message, ...optionPath) => ({ message, optionPath, transient: false });

/** @type {(batch: Batch, fields: Field[]) => Row[]} */
export const toRows = (batch, fields) => {
  const origins = batch.origins && decode("bytes", batch.rows, [batch.origins].values());
  return decodeRows(fields, batch.rows, batch.columns.values()).map((values, index) => ({
    values,
    kind: batch.kinds[index] ?? 0,
    origin: origins?.[index] ?? new Uint8Array(),
  }));
};

/** @type {(table: number, fields: Field[], rows: Row[]) => Batch} */
export const toBatch = (table, fields, rows) => {
  const [values, origins] = [rows.map((row) => row.values), rows.map((row) => row.origin)];
  return {
    table,
    rows: rows.length,
    kinds: Uint8Array.from(rows, (row) => row.kind),
    columns: encodeRows(fields, values),
    origins: encode("bytes", origins)[0],
  };
};

/** @param {Json[]} inputs */
function requireFixedColumns(inputs) {
  if (inputs.some((table) => table.open)) {
    throw fault("its input needs fixed columns; give the source a schema");
  }
}

/**
 * Gives a result for each row that is not rejected.
 * @type {<T>(batch: Batch, fields: Field[], work: (row: Row) => T) => T[]}
 */
const eachRow = (batch, fields, work) => {
  const results = [];
  for (const row of toRows(batch, fields)) {
    try {
      // A copy, since a row is rejected as it arrived.
      results.push(work({ ...row, values: { ...row.values } }));
    } catch (error) {
      if (!(error instanceof BadRow)) throw error;
      reject({ tag: "rows", val: toBatch(batch.table, fields, [row]) }, error.message);
    }
  }
  return results;
};

/**
 * Gives the objects that jco looks for as `definition` and `transform`.
 * @param {RowTransform} plugin
 */
export function exportTransform(plugin) {
  /** @type {Json} */
  let block;

  const definition = {
    describe: () => JSON.stringify(plugin.description),
    /** @param {string} context */
    plan(context) {
      const { options, inputs } = JSON.parse(context);
      requireFixedColumns(inputs);
      const outputs = inputs.map((/** @type {Json} */ table) => {
        return { ...table, fields: plugin.output(table.fields, options) };
      });
      return JSON.stringify({ outputs });
    },
  };

  const transform = {
    /** @param {string} context */
    open(context) {
      block = JSON.parse(context);
    },
    /** @param {Batch} input */
    process(input) {
      const { table } = input;
      const { fields } = block.inputs[table];
      const results = eachRow(input, fields, (row) => plugin.apply(row, block.options));
      const kept = results.filter((row) => row !== null);
      count(table, "accepted", BigInt(kept.length));
      count(table, "filtered", BigInt(results.length - kept.length));
      return kept.length > 0 ? [toBatch(table, block.outputs[table].fields, kept)] : [];
    },
    tick: () => [],
    finish: () => [],
    snapshot: () => new Uint8Array(),
  };

  return { definition, transform };
}

/**
 * @typedef {object} RowSource
 * @property {Json} description
 * @property {(options: Json) => Field[]} fields The columns of its one table.
 * @property {(after: Json | null, options: Json) => Iterator<[Json, Json]>} rows
 *   Gives each row's values and its position. A continued job passes the last such position.
 */

/** @type {(value: unknown) => Uint8Array} */
const pack = (value) => Uint8Array.from(encodeURI(JSON.stringify(value)), (it) => it.charCodeAt(0));

/** @type {(bytes: Uint8Array) => any} */
const unpack = (bytes) =>
  JSON.parse(decodeURI(Array.from(bytes, (it) => String.fromCharCode(it)).join("")));

/**
 * Gives `definition` and `source`. There is one split, which holds a position.
 * @param {RowSource} plugin
 */
export function exportSource(plugin) {
  /** @type {Json} */
  let block;
  /** @type {(Json | null)[]} */
  let splits;
  /** @type {Iterator<[Json, Json]> | null} */
  let unread = null;
  /** @type {Json | null} */
  let position = null;
  let isExhausted = false;

  const definition = {
    describe: () => JSON.stringify(plugin.description),
    /** @param {string} context */
    plan(context) {
      const { options, output_name: name } = JSON.parse(context);
      const table = { path: { table: name ?? "default" }, fields: plugin.fields(options) };
      return JSON.stringify({ outputs: [table], resumable: true });
    },
  };

  const source = {
    discover: definition.plan,
    /** @type {(context: string, state?: Uint8Array) => void} */
    openEnumerator(_context, state) {
      splits = state ? unpack(state) : [null];
    },
    survey: () => true,
    nextSplit: () =>
      splits.length > 0 ? { tag: "split", val: pack(splits.pop()) } : { tag: "exhausted" },
    /** @param {Uint8Array[]} returned */
    returnSplits(returned) {
      splits.push(...returned.map(unpack));
    },
    snapshotEnumerator: () => pack(splits),
    /** @param {string} context */
    openReader(context) {
      block = JSON.parse(context);
    },
    /** @param {{ tag: string, val: Uint8Array }} assignment */
    assign({ tag, val }) {
      isExhausted = tag === "exhausted";
      if (tag === "split") {
        position = unpack(val);
        unread = plugin.rows(position, block.options);
      }
    },
    read() {
      const rows = [];
      while (unread && rows.length < BATCH_ROWS) {
        const { done, value } = unread.next();
        if (done) {
          unread = null;
        } else {
          rows.push({ values: value[0], kind: 0, origin: new Uint8Array() });
          position = value[1];
        }
      }
      if (rows.length === 0) return { tag: isExhausted ? "done" : "needs-split" };
      return { tag: "rows", val: toBatch(0, block.outputs[0].fields, rows) };
    },
    snapshotReader: () => (unread ? [pack(position)] : []),
    checkpointComplete() {},
    abort() {},
  };

  return { definition, source };
}

/**
 * @typedef {object} RowSink
 * @property {Json} description
 * @property {boolean} [appends] Set this if a row that is written again would be there twice.
 * @property {(row: Row, options: Json) => void} write
 *   Returns once the row is written. May throw a BadRow.
 */

/**
 * Gives `definition` and `sink`.
 * @param {RowSink} plugin
 */
export function exportSink(plugin) {
  /** @type {Json} */
  let block;

  const definition = {
    describe: () => JSON.stringify(plugin.description),
    /** @param {string} context */
    plan(context) {
      requireFixedColumns(JSON.parse(context).inputs);
      return JSON.stringify({ outputs: [], appends: plugin.appends ?? false });
    },
  };

  const sink = {
    /** @param {string} context */
    openWriter(context) {
      block = JSON.parse(context);
    },
    /** @param {Batch} input */
    write(input) {
      const { table } = input;
      const write = (/** @type {Row} */ row) => plugin.write(row, block.table_options[table]);
      count(table, "accepted", BigInt(eachRow(input, block.inputs[table].fields, write).length));
    },
    prepareCommit: () => ({}),
    openCommitter() {},
    begin() {},
    flush() {},
    commit() {},
    abort() {},
  };

  return { definition, sink };
}
