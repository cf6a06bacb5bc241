// Elements, links and numbers. Text only ever enters the page as text nodes.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") {
      for (const property in value) element.style.setProperty(property, value[property]);
    } else if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

/** h("a.quiet", {href}, ...children). The attributes are optional, and falsy children are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return fill(element, attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Draws an element's content to its width, and again when that changes. */
function drawnToFit(element, draw) {
  let drawnFor = 0;
  new ResizeObserver(() => {
    const width = element.clientWidth;
    if (width && width !== drawnFor) element.replaceChildren(...draw((drawnFor = width)));
  }).observe(element);
  return element;
}

const numberFormat = new Intl.NumberFormat("en");
const number = (value) => numberFormat.format(value);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const share = (part, whole) => `${(100 * part) / (whole || 1)}%`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const joined = (items, separator) =>
  items.filter(Boolean).flatMap((item, at) => (at ? [separator, item] : [item]));

/** Never 100% while something is missing. */
function percent(part, whole, digits = 1) {
  const most = part < whole ? 100 - 10 ** -digits : 100;
  return `${Math.min(most, (100 * part) / (whole || 1)).toFixed(digits)}%`;
}

function duration(seconds) {
  if (seconds < 120) return `${seconds < 10 ? +seconds.toFixed(1) : Math.round(seconds)} s`;
  return seconds < 7200 ? `${+(seconds / 60).toFixed(1)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

function route(view, subject = "", query = {}) {
  const path = encodeURIComponent(subject).replaceAll("%2F", "/").replaceAll("%3A", ":");
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${view}${path && `/${path}`}${search && `?${search}`}`;
}

const link = (href, ...children) => h("a", { href }, children);
const placeLink = (place, text = place) => h("a.mono", { href: route("source", place) }, text);
const scenarioLink = (id) => h("a.mono", { href: route("scenarios", id) }, id);
const classTag = (name, subtype) =>
  name && h("span.tag", name, subtype && h("span.muted", ` · ${subtype}`));

/** A plugin's sentence, with its `code` set apart and its FILE:LINE places as links. */
function prose(text) {
  return text.split(/`([^`]+)`|([\w./-]+\.[a-z]+:\d+)/).map((piece, at) => {
    return piece && [piece, h("code", piece), placeLink(piece)][at % 3];
  });
}

const OUTCOME_SIGNS = { accepted: "✓", rejected: "✕", skipped: "–" };
const outcomeTag = (outcome) =>
  h(`span.outcome.${outcome}`, `${OUTCOME_SIGNS[outcome]} ${outcome}`);

/** In the order in which bars show them. The signs tell them apart without colour. */
const STATES = {
  start: { sign: "·", label: "covered at the start" },
  closed: { sign: "+", label: "closed here" },
  fault: { sign: "±", label: "closed by an injected fault" },
  open: { sign: "○", label: "open" },
  unreachable: { sign: "×", label: "unreachable" },
};
const noLines = () => Object.fromEntries(Object.keys(STATES).map((state) => [state, 0]));
const coveredIn = (counts) => counts.start + counts.closed + counts.fault;
const totalIn = (counts) => sum(Object.values(counts));

function stateBar(counts, whole = totalIn(counts)) {
  const states = Object.keys(STATES).filter((state) => counts[state]);
  const words = (state) => `${number(counts[state])} ${STATES[state].label}`;
  const part = (state) =>
    h(`span.${state}`, { title: words(state), style: { width: share(counts[state], whole) } });
  return h(
    "div.bar",
    { role: "img", "aria-label": states.map(words).join(", ") },
    states.map(part),
  );
}

function legend(counts, withSigns = false) {
  const entry = (state) =>
    h(
      "li",
      h(`span.swatch.${state}`, withSigns && STATES[state].sign),
      h("b", number(counts[state])),
      STATES[state].label,
    );
  return h(
    "ul.legend",
    Object.keys(STATES)
      .filter((state) => counts[state])
      .map(entry),
  );
}

function command(words, overview) {
  const text = h(
    "code",
    joined(
      overview.around_command
        .join(words)
        .split(/ (?=--)/)
        .map((piece) => h("span", piece)),
      " ",
    ),
  );
  async function copy({ target }) {
    getSelection().selectAllChildren(text);
    // Where the clipboard is refused, the command is at least selected.
    const copied = await navigator.clipboard?.writeText(text.textContent).then(
      () => true,
      () => false,
    );
    if (copied) target.textContent = "Copied";
  }
  return h("div.command", text, h("button", { type: "button", click: copy }, "Copy"));
}

/** A heading that starts with # is over numbers, and one that starts with ? goes in narrow windows. */
function grid(headings, rows) {
  const classes = headings.map(
    (heading) => `${/^\??#/.test(heading) ? ".number" : ""}${heading[0] === "?" ? ".wide" : ""}`,
  );
  const heading = (text, at) => h(`th${classes[at]}`, { scope: "col" }, text.replace(/^[?#]+/, ""));
  const row = (cells) =>
    h(
      "tr",
      cells.map((cell, at) => h(`td${classes[at]}`, [cell])),
    );
  return h("table", h("thead", h("tr", headings.map(heading))), h("tbody", rows.map(row)));
}

const card = (title, ...children) => h("section.card", h("h3", title), children);
const heading = (title, ...words) => h("header.heading", h("h1", title), h("p.muted", words));
const nothing = (...words) => h("p.nothing", words);

/** The first few items, and the rest on request. */
function someOf(items, most, draw, container = h("div")) {
  fill(container, {}, items.slice(0, most).map(draw));
  if (items.length <= most) return container;
  function showRest({ target }) {
    fill(container, {}, items.slice(most).map(draw));
    container.tabIndex = -1;
    container.focus({ preventScroll: true });
    target.remove();
  }
  return [
    container,
    h(
      "button.more",
      { type: "button", click: showRest },
      `Show ${number(items.length - most)} more`,
    ),
  ];
}

/** One word of a shell command. */
const quoted = (word) => (/^[\w./:@+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
