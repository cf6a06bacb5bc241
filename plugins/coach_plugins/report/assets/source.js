// The list of files, and one file as annotated source.

/** The browser lays out only those chunks that are in view. */
const CHUNK_LINES = 100;
const STRINGS = /"(?:\\[^]|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/.source;
const SLASH_COMMENTS = new RegExp(`(/\\*[^]*?\\*/|//.*)|${STRINGS}`, "g");
const HASH_COMMENTS = new RegExp(`(#.*|"""[^]*?""")|${STRINGS}`, "g");

/** For each line, its text with comments and strings set apart. */
function highlighted(name, text) {
  const lines = [[]];
  function add(piece, selector) {
    piece.split("\n").forEach((part, at) => {
      if (at) lines.push([]);
      if (part) lines.at(-1).push(selector ? h(selector, part) : part);
    });
  }
  let done = 0;
  for (const match of text.matchAll(name.endsWith(".py") ? HASH_COMMENTS : SLASH_COMMENTS)) {
    add(text.slice(done, match.index));
    add(match[0], match[1] ? "span.comment" : "span.string");
    done = match.index + match[0].length;
  }
  add(text.slice(done).trimEnd());
  return lines;
}

async function filesView() {
  const [code] = await load("code");
  const files = [...code.files.values()].sort((one, other) => other.counts.open - one.counts.open);
  const rows = files.map(({ name, counts }) => [
    placeLink(name),
    stateBar(counts),
    percent(counts.start, totalIn(counts), 0),
    percent(coveredIn(counts), totalIn(counts), 0),
    number(counts.open),
    number(totalIn(counts)),
  ]);
  return {
    title: "Source",
    content: [
      heading("Source", "Each file is sized by its executable lines and coloured by its coverage."),
      h("section.card", fileMap(code)),
      legend(code.totals),
      h(
        "div.results.files",
        grid(["File", "?", "?#At the start", "#Now", "#Open", "#Lines"], rows),
      ),
    ],
  };
}

function listing(file, { code, sources, gapIndex }) {
  const elements = highlighted(file.name, sources.get(file.name) ?? "").map((pieces, index) => {
    const row = file.rows.get(index + 1);
    const text = [h("span.at", String(index + 1)), h("span.sign"), h("span.text", pieces)];
    if (row === undefined) return h("div.line", text);
    const state = code.lines.get("state", row);
    const partly = code.lines.get("scenario", row) && gapIndex.untaken.has(row);
    fill(text[1], { title: STATES[state].label, role: "img", "aria-label": STATES[state].label }, [
      STATES[state].sign,
    ]);
    const flag = partly && h("span.partly", { title: "A branch here is not yet taken" }, "branch");
    return h(
      `div.line.is-${state}`,
      { "data-line": index + 1, role: "link", tabindex: -1 },
      text,
      flag,
    );
  });
  const chunks = [];
  for (let at = 0; at < elements.length; at += CHUNK_LINES) {
    const chunk = elements.slice(at, at + CHUNK_LINES);
    chunks.push(h("div.chunk", { style: { "--lines": chunk.length } }, chunk));
  }
  return { elements, chunks };
}

async function fileView(name) {
  const [overview, code, guards, sources, ledger, corpus] = await load(
    "overview",
    "code",
    "guards",
    "sources",
    "ledger",
    "corpus",
  );
  const file = code.files.get(name);
  if (!file) return notFound(`This campaign has no file ${name}.`);
  const data = { overview, code, guards, sources, ledger, corpus, gapIndex: indexGaps(guards) };
  const { elements, chunks } = listing(file, data);
  const executable = [...file.rows.keys()].sort((one, other) => one - other);
  const isOpen = (at) => code.lines.get("state", file.rows.get(at)) === "open";
  const regionStarts = executable.filter(
    (at, index) => isOpen(at) && !isOpen(executable[index - 1]),
  );
  let chosen = 0;

  const select = (at, how) => at && navigate(route("source", `${name}:${at}`), how);
  const after = (lines) => lines.find((at) => at > chosen);
  const before = (lines) => lines.findLast((at) => at < chosen);
  const keys = {
    j: () => select(after(executable), "replace"),
    k: () => select(before(executable), "replace"),
    n: () => select(after(regionStarts) ?? regionStarts[0], "replace"),
    p: () => select(before(regionStarts) ?? regionStarts.at(-1), "replace"),
    Escape: () => chosen && navigate(route("source", name), "replace"),
  };
  function click({ target }) {
    // A drag that selects text is not a click on a line.
    if (getSelection().isCollapsed) select(target.closest("[data-line]")?.dataset.line, "push");
  }
  function keydown(event) {
    const move = {
      ArrowDown: keys.j,
      ArrowUp: keys.k,
      Enter: () => (chosen ? panel.focus() : keys.j()),
    }[event.key];
    if (!move) return;
    event.preventDefault();
    move();
  }
  const button = (label, key, more = {}) =>
    h("button", { type: "button", click: keys[key], ...more }, label);
  const panel = h("aside.panel", { "aria-label": "About the chosen line", tabindex: -1 });
  const hint = [
    h("p", "Choose a line for its guard, evidence and attempts."),
    h("p.muted", h("kbd", "j"), h("kbd", "k"), " next and previous line"),
    h("p.muted", h("kbd", "n"), h("kbd", "p"), " next and previous open region"),
  ];

  function update(subject) {
    elements[chosen - 1]?.removeAttribute("aria-current");
    chosen = Number(subject.slice(name.length + 1));
    const element = elements[chosen - 1];
    const row = file.rows.get(chosen);
    const title = h(
      "div.spread",
      h("h2.mono", `${name}:${chosen}`),
      button("✕", "Escape", { "aria-label": "Close" }),
    );
    const about =
      row === undefined
        ? nothing("This line has no code of its own to run.")
        : lineDetails(row, data);
    panel.replaceChildren();
    fill(panel, {}, chosen ? [title, about] : hint).classList.toggle("idle", !chosen);
    panel.scrollTop = 0;
    if (!element) return;
    element.ariaCurrent = "true";
    if (!panel.contains(document.activeElement)) element.focus({ preventScroll: true });
    const { top } = element.getBoundingClientRect();
    const covering = getComputedStyle(panel).position === "fixed" ? panel.offsetHeight : 0;
    if (top < 100 || top > innerHeight - covering - 60) element.scrollIntoView({ block: "start" });
  }

  const figures = `${percent(coveredIn(file.counts), totalIn(file.counts))} of ${counted(totalIn(file.counts), "executable line")} covered.`;
  const steps =
    regionStarts.length > 0 &&
    h("div.choices", button("↑ Previous open", "p"), button("↓ Next open", "n"));
  return {
    title: name,
    keys,
    update,
    content: [
      heading([h("span.muted", link(route("source"), "Source"), " / "), name], figures),
      h("div.spread", legend(file.counts, true), steps),
      h(
        "div.annotated",
        h(
          "div.listing",
          { tabindex: 0, role: "group", "aria-label": `Source of ${name}`, click, keydown },
          chunks,
        ),
        panel,
      ),
    ],
  };
}
