// Shows the view that the address names. Back and forward return to the same place in it.

const main = document.querySelector("main");
const scrollPositions = new Map();
let current = { key: null, view: null, entry: null };
let requests = 0;

function notFound(words) {
  return {
    title: "Not found",
    content: [heading("Not found", words), link(route(""), "Go to the overview")],
  };
}

function parseAddress() {
  const [, name = "", path = "", search = ""] =
    location.hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)/) ?? [];
  // Unlike decodeURIComponent, this does not throw on an address that was cut short.
  const subject = new URLSearchParams(`s=${path.replace(/[+&]/g, encodeURIComponent)}`).get("s");
  return { name, subject, query: Object.fromEntries(new URLSearchParams(search)) };
}

function buildView(name, subject) {
  switch (name) {
    case "":
      return overviewView();
    case "regions":
      return regionsView();
    case "source":
      return subject ? fileView(subject) : filesView();
    case "scenarios":
      return subject ? scenarioView(subject) : scenariosView();
    case "ledger":
      return ledgerView();
    case "findings":
      return findingsView();
    default:
      return notFound(`There is no view named ${name}.`);
  }
}

async function show() {
  const request = ++requests;
  const { name, subject, query } = parseAddress();
  const owner = subject.replace(/:\d+$/, ""); // Choosing a line keeps its file's view.
  const key = `${name}/${owner}`;
  scrollPositions.set(current.entry, scrollY);
  if (!history.state) history.replaceState(Math.random(), "");
  const returning = history.state !== current.entry && scrollPositions.get(history.state);
  if (key !== current.key) {
    main.ariaBusy = "true";
    const view = await buildView(name, owner);
    if (request !== requests) return;
    main.replaceChildren();
    fill(main, { "data-view": subject ? `one-${name}` : name }, view.content);
    document.title = `${view.title} · ${baseTitle}`;
    for (const tab of document.querySelectorAll("nav a"))
      tab.ariaCurrent = tab.hash === route(name) ? "page" : null;
    if (current.view) main.focus({ preventScroll: true });
    current = { key, view };
    scrollTo(0, 0);
  }
  current.entry = history.state;
  if (returning) scrollTo(0, returning);
  current.view.update?.(subject, query);
  // A list is only as long as its rows once it is updated.
  if (returning && !subject) scrollTo(0, returning);
  main.ariaBusy = "false";
}

/** `how` is "replace" for small moves that the back button should skip. */
function navigate(address, how) {
  if (how === "replace") history.replaceState(history.state, "", address);
  else if (address !== location.hash) history.pushState(null, "", address);
  show();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"))
    return;
  const search = main.querySelector("input[type=search]");
  const action =
    event.key === "/" ? search && (() => search.focus()) : current.view?.keys?.[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

const baseTitle = document.title;
history.scrollRestoration = "manual";
document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("keydown", onKey);
addEventListener("popstate", show);
show();
