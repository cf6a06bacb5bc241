// The list of scenarios, and one scenario with its launch and its history.

const ROLES = {
  starting: "From the starting corpus.",
  accepted: "Accepted: it reached the region that it aimed at.",
  kept: "Kept: it reached code that it did not aim at.",
};
const LAUNCH_PARTS = {
  options: "Config",
  arguments: "Arguments",
  variables: "Environment",
  files: "Files",
  fault: "During start-up",
};

async function scenariosView() {
  const [corpus] = await load("corpus");
  const list = filteredList({
    view: "scenarios",
    table: corpus,
    noun: "scenario",
    searched: ["id", "repair", "mostly_in"],
    facets: [
      { name: "role", column: "role" },
      { name: "repair", column: "repair", values: (repair) => [repair.split(" (")[0]] },
      { name: "file", column: "mostly_in" },
      { name: "fault", column: "fault" },
    ],
    headings: ["#New lines", "Scenario", "Made by", "?Mostly in", "?Role"],
    cells: (entry) => [
      h("b", number(entry.new_lines)),
      scenarioLink(entry.id),
      [entry.repair, " ", entry.fault !== "no fault" && h("span.tag", "fault")],
      entry.mostly_in && placeLink(entry.mostly_in),
      entry.role,
    ],
  });
  const about =
    "The inputs from which all totals come. One that adds no line adds a branch, or does without a fault.";
  return {
    title: "Scenarios",
    content: [heading("Scenarios", about), list.content],
    update: list.update,
  };
}

function launchCard(numbers, { settings, baseline }) {
  const byPart = Map.groupBy(numbers, (at) => settings[at][0]);
  const shown = (at) => (baseline.includes(at) ? settings[at][1] : h("mark", settings[at][1]));
  const differs = numbers.some((at) => !baseline.includes(at));
  return card(
    "Launch",
    [...byPart].map(([name, members]) => [
      h("h4", LAUNCH_PARTS[name]),
      h("pre", joined(members.map(shown), name === "arguments" ? " " : "\n")),
    ]),
    differs && h("p.muted", h("mark", "Marked"), " parts are not in the baseline launch."),
  );
}

function ancestryCard(entry, corpus) {
  const ancestors = new Map();
  for (
    let at = corpus.first("id", entry.parent);
    at && !ancestors.has(at.id);
    at = corpus.first("id", at.parent)
  ) {
    ancestors.set(at.id, at);
  }
  const children = corpus.find("parent", entry.id).map((row) => corpus.record(row));
  const item = ({ id, repair }) =>
    h("li", scenarioLink(id), " ", h("span.muted", repair || "starting corpus"));
  const parents = ancestors.size
    ? someOf([...ancestors.values()], 4, item, h("ol.chain"))
    : h("p.muted", "No other scenario. Its control is the baseline.");
  return [
    entry.role !== "starting" && card("Derived from", parents),
    children.length > 0 && card("Led to", someOf(children, 4, item, h("ul.entries"))),
  ];
}

function closedLinesCard(id, { lines }) {
  const closed = [...new Set([...lines.find("first", id), ...lines.find("scenario", id)])];
  const byFile = [...Map.groupBy(closed, (row) => lines.get("file", row))].sort(
    ([, one], [, other]) => other.length - one.length,
  );
  function item([file, rows]) {
    const first = rows.reduce((least, row) => Math.min(least, lines.get("number", row)), Infinity);
    return h(
      "li.spread",
      placeLink(`${file}:${first}`, file),
      h("span.muted", counted(rows.length, "line")),
    );
  }
  return closed.length > 0 && card("First to reach", someOf(byFile, 6, item, h("ul.entries")));
}

function aimsCard(id, ledger) {
  const aimed = ledger
    .rows()
    .filter(ledger.where("scenario", (each) => each === id))
    .filter(ledger.where("outcome", (each) => each !== "skipped"));
  function item(row) {
    const decision = ledger.record(row);
    const words = h(
      "p.muted",
      joined([repairOf(decision), verdictWords({ ...decision, scenario: "" })], ". "),
    );
    return h("li", h("p.spread", placeLink(decision.place), outcomeTag(decision.outcome)), words);
  }
  return aimed.length > 0 && card("Aimed at", someOf(aimed, 3, item, h("ul.entries")));
}

async function scenarioView(id) {
  const [overview, code, corpus, diagrams, ledger] = await load(
    "overview",
    "code",
    "corpus",
    "diagrams",
    "ledger",
  );
  const entry = corpus.first("id", id);
  const drawing = (wanted) => (Object.hasOwn(diagrams.drawn, wanted) ? diagrams.drawn[wanted] : []);
  const [launch, events] = drawing(id);
  const aims = aimsCard(id, ledger);
  if (!entry && !events && !aims) return notFound(`This campaign has no scenario ${id}.`);
  const diagram = events
    ? sequenceDiagram(
        events,
        drawing(entry?.parent)[1] ?? [],
        diagrams.events,
        diagrams.endings[id],
        overview.status.target,
      )
    : nothing(
        "This one is not drawn, to keep the page small. The command above prints its messages.",
      );
  return {
    title: `Scenario ${id}`,
    content: [
      heading(
        [h("span.muted", link(route("scenarios"), "Scenarios"), " / "), id],
        entry ? ROLES[entry.role] : "Not in the corpus: it counts towards no total.",
        entry?.repair && ` The repair: ${entry.repair}.`,
        entry?.new_lines > 0 && ` It added ${counted(entry.new_lines, "line")}.`,
      ),
      command(`replay ${id}`, overview),
      h(
        "div.played",
        h("section.card", diagram),
        h(
          "div",
          launch && launchCard(launch, diagrams),
          aims,
          entry && ancestryCard(entry, corpus),
          closedLinesCard(id, code),
        ),
      ),
    ],
  };
}
