// The campaign's data. Each part is unpacked when a view first needs it.

/** Columns, as tables.py writes them. A row is known by its position. */
class Table {
  constructor(columns) {
    this.columns = columns;
    this.length = Object.values(columns)[0]?.cells.length ?? 0;
    this.indexes = {};
  }

  column(name) {
    return this.columns[name] ?? { cells: [] };
  }

  get(name, row) {
    const { texts, cells } = this.column(name);
    return texts ? texts[cells[row]] : cells[row];
  }

  record(row) {
    return Object.fromEntries(Object.keys(this.columns).map((name) => [name, this.get(name, row)]));
  }

  rows() {
    return Array.from({ length: this.length }, (_, row) => row);
  }

  /** The rows that hold a value. */
  find(name, value) {
    this.indexes[name] ??= Map.groupBy(this.rows(), (row) => this.get(name, row));
    return this.indexes[name].get(value) ?? [];
  }

  first(name, value) {
    const [row] = this.find(name, value);
    return row === undefined ? null : this.record(row);
  }

  /** A test of rows. It asks about each distinct text once, which keeps a long ledger quick. */
  where(name, accepts) {
    const { texts, cells } = this.column(name);
    if (!texts) return (row) => cells[row] !== null && accepts(cells[row]);
    const answers = texts.map(accepts);
    return (row) => answers[cells[row]];
  }

  derive(name, from, convert) {
    const { texts = [], cells } = this.column(from);
    this.columns[name] = { texts: texts.map(convert), cells };
  }
}

const tables = (part) =>
  Object.fromEntries(Object.entries(part).map(([name, columns]) => [name, new Table(columns)]));

function prepareCode(part) {
  const code = tables(part);
  code.totals = noLines();
  code.files = new Map();
  for (const row of code.lines.rows()) {
    const [name, state] = [code.lines.get("file", row), code.lines.get("state", row)];
    if (!code.files.has(name)) code.files.set(name, { name, counts: noLines(), rows: new Map() });
    const file = code.files.get(name);
    file.rows.set(code.lines.get("number", row), row);
    file.counts[state]++;
    code.totals[state]++;
  }
  code.place = (row) => `${code.lines.get("file", row)}:${code.lines.get("number", row)}`;
  return code;
}

function prepareLedger(part) {
  const { decisions, deficits } = tables(part);
  for (const name of ["kind", "place", "function"]) {
    decisions.derive(name, "deficit", (id) => deficits.get(name, deficits.find("id", id)[0]));
  }
  return decisions;
}

const PREPARATIONS = {
  code: prepareCode,
  guards: tables,
  ledger: prepareLedger,
  corpus: (part) => new Table(part.scenarios),
  sources: (part) => new Map(Object.entries(part)),
};

async function unpack(name) {
  const binary = atob(document.getElementById(`data-${name}`).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  const part = await new Response(
    new Response(bytes).body.pipeThrough(new DecompressionStream("gzip")),
  ).json();
  return PREPARATIONS[name]?.(part) ?? part;
}

const unpacked = {};
const load = (...names) => Promise.all(names.map((name) => (unpacked[name] ??= unpack(name))));
