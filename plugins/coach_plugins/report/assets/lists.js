// A table with a search box, filters and pages. Its whole state is in the address.

const PAGE_ROWS = 50;

/**
 * `facets` are {name, column, values}, where `values` splits a cell that holds several. The first
 * is shown as buttons and the others as menus. `cells` draws the record of one row.
 */
function filteredList({
  view,
  table,
  rows = table.rows(),
  noun,
  searched,
  facets,
  headings,
  cells,
}) {
  let state = {};
  const results = h("div.results");
  const summary = h("p.muted", { role: "status" });
  const search = h("input", {
    type: "search",
    placeholder: `Search ${noun}s`,
    "aria-label": `Search ${noun}s`,
    input: () => choose({ q: search.value }, "replace"),
  });
  const controls = facets.map((facet, at) =>
    (at ? facetMenu : facetButtons)(facet.name, (value) => choose({ [facet.name]: value })),
  );
  const valuesOf = (facet, text) => facet.values?.(text) ?? [text];

  function choose(change, how = "push") {
    navigate(route(view, "", { ...state, page: "", ...change }), how);
  }

  function mentions(word) {
    const tests = searched.map((name) =>
      table.where(name, (text) => text.toLowerCase().includes(word)),
    );
    return (row) => tests.some((test) => test(row));
  }

  /** How many of the rows each of a facet's values would leave. */
  function tally(facet, among) {
    const { texts = [], cells } = table.column(facet.column);
    const perText = new Uint32Array(texts.length);
    for (const row of among) perText[cells[row]]++;
    const counts = new Map();
    texts.forEach((text, at) => {
      for (const value of valuesOf(facet, text))
        if (value) counts.set(value, (counts.get(value) ?? 0) + perText[at]);
    });
    return new Map([...counts].sort(([one], [other]) => one.localeCompare(other)));
  }

  function matching() {
    const narrowed = (among, tests) =>
      tests.reduce((left, test) => (test ? left.filter(test) : left), among);
    const found = narrowed(
      rows,
      (state.q ?? "").toLowerCase().split(/\s+/).filter(Boolean).map(mentions),
    );
    const tests = facets.map(
      (facet) =>
        state[facet.name] &&
        table.where(facet.column, (text) => valuesOf(facet, text).includes(state[facet.name])),
    );
    facets.forEach((facet, at) => {
      const among = narrowed(found, tests.with(at, null));
      controls[at].show(tally(facet, among), state[facet.name] ?? "", among.length);
    });
    return narrowed(found, tests);
  }

  function pager(page, pages) {
    function button(label, to) {
      function turn() {
        choose({ page: to });
        results.focus({ preventScroll: true });
        scrollTo(0, 0);
      }
      return h(
        "button",
        { type: "button", disabled: to < 1 || to > pages || to === page, click: turn },
        label,
      );
    }
    const where = h("span.muted", `Page ${number(page)} of ${number(pages)}`);
    return h(
      "div.pager",
      button("First", 1),
      button("Previous", page - 1),
      where,
      button("Next", page + 1),
      button("Last", pages),
    );
  }

  function update(_subject, query) {
    state = query;
    if (search.value !== (state.q ?? "")) search.value = state.q ?? "";
    const found = matching();
    const pages = Math.ceil(found.length / PAGE_ROWS);
    const page = Math.max(1, Math.min(pages, parseInt(state.page) || 1));
    const shown = found
      .slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS)
      .map((row) => cells(table.record(row)));
    summary.textContent = `${found.length < rows.length ? `${number(found.length)} of ` : ""}${counted(rows.length, noun)}`;
    const none = nothing(
      rows.length
        ? [`No ${noun} matches. `, link(route(view), "Show all")]
        : `There are no ${noun}s.`,
    );
    results.replaceChildren();
    fill(results, { tabindex: -1 }, [
      found.length ? grid(headings, shown) : none,
      pages > 1 && pager(page, pages),
    ]);
  }

  const filters = h(
    "div.filters",
    controls[0].element,
    search,
    controls.slice(1).map((control) => control.element),
  );
  return { content: [filters, summary, results], update };
}

function facetButtons(name, choose) {
  const element = h("div.choices", { role: "group", "aria-label": capitalised(name) });
  const buttons = new Map();
  function show(counts, chosen, all) {
    for (const [value, count] of [["", all], ...counts]) {
      if (!buttons.has(value)) {
        buttons.set(
          value,
          element.appendChild(h("button", { type: "button", click: () => choose(value) })),
        );
      }
      buttons
        .get(value)
        .replaceChildren(capitalised(value || "all"), " ", h("span.muted", number(count)));
      buttons.get(value).ariaPressed = value === chosen;
    }
  }
  return { element, show };
}

function facetMenu(name, choose) {
  const element = h("select", {
    "aria-label": capitalised(name),
    change: () => choose(element.value),
  });
  function show(counts, chosen) {
    if (chosen && !counts.has(chosen)) counts.set(chosen, 0);
    const offered = [...counts].filter(([value, count]) => count || value === chosen);
    const options = offered.map(
      ([value, count]) => new Option(`${value} (${number(count)})`, value),
    );
    element.replaceChildren(new Option(`Any ${name}`, ""), ...options);
    element.value = chosen;
  }
  return { element, show };
}
