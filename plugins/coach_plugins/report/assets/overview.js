// The first view, in the order of a user's questions.

const SHOWN_IN_OVERVIEW = 5;
const SHOWN_ADVICE = 7;
/** The rungs, lowest first, each with what it takes. */
const CLASSES = {
  grammar: "one message of the right shape",
  seed: "a different opening",
  state: "earlier messages",
  harness: "more clients, time or signals",
  environment: "a different launch, or a fault",
  unknown: "no supported answer",
  unreachable: "no input can reach it",
};

function headline({ status }) {
  const { baseline, covered, covered_without_faults: clean, total } = status.lines;
  const title =
    covered > baseline
      ? [
          "Line coverage rose from ",
          percent(baseline, total),
          " to ",
          h("em", percent(covered, total)),
        ]
      : ["The starting corpus covers ", h("em", percent(covered, total)), " of lines"];
  return heading(
    title,
    covered > clean && [h("b", percent(clean, total)), " without injected faults. "],
    `${counted(status.executions, "execution")} in ${duration(status.seconds)}. `,
    status.stop_reason
      ? `Stopped: ${status.stop_reason}.`
      : "The run was still going, or had been killed.",
  );
}

function totals({ status }, code) {
  const { baseline, covered, covered_without_faults: clean, total } = status.branches;
  const branches = {
    start: baseline,
    closed: clean - baseline,
    fault: covered - clean,
    open: total - covered,
  };
  const row = (name, counts) => {
    const [reached, all] = [coveredIn(counts), totalIn(counts)];
    const figure = h(
      "p",
      h("b", name),
      " ",
      h("span.muted", `${number(reached)} of ${number(all)}`),
      h("b.end", percent(reached, all)),
    );
    return all > 0 && h("div.total", figure, stateBar(counts), legend(counts));
  };
  return h("section.card.pair", row("Lines", code.totals), row("Branches", branches));
}

function linesByClass({ lines, blockers }) {
  const byClass = Object.fromEntries(Object.keys(CLASSES).map((name) => [name, noLines()]));
  for (const row of lines.rows()) {
    const [blocker] = blockers.find("id", lines.get("blocker", row));
    if (blocker !== undefined)
      byClass[blockers.get("prediction", blocker)][lines.get("state", row)]++;
  }
  const found = Object.entries(byClass).filter(([, counts]) => totalIn(counts));
  const largest = Math.max(...found.map(([, counts]) => totalIn(counts)));
  const rows = found.map(([name, counts]) => [
    [link(route("regions", "", { class: name }), name), h("small", CLASSES[name])],
    stateBar(counts, largest),
    number(coveredIn(counts)),
    number(totalIn(counts) - coveredIn(counts)),
  ]);
  return card(
    "Lines by blocker class",
    h("p.muted", "What the starting corpus lacked, as predicted before any repair."),
    rows.length
      ? h("div.classes", grid(["Class", "", "#Closed", "#Left"], rows))
      : nothing("It covers every line."),
  );
}

function adviceItem({ kind, title, lines, detail, scenarios }) {
  // The indented lines of the detail are lines of a config.
  const pieces = detail
    .split(/((?:^ +.*\n?)+)/m)
    .map((text) => text.replace(/^ {1,4}/gm, "").trimEnd());
  const paragraphs = pieces.map(
    (text, at) => text && (at % 2 ? h("pre", text) : h("p", prose(text))),
  );
  const preview = pieces[1] && h("small.mono", pieces[1].replaceAll("\n", "; "));
  const summary = h(
    "summary",
    h("b.figure", `+${number(lines)}`),
    h("span", title, preview),
    h("span.tag", kind),
  );
  return h(
    "details.ranked",
    summary,
    h("div", paragraphs, someOf(scenarios, 3, scenarioLink, h("p.links"))),
  );
}

function adviceCard(overview) {
  const { advice } = overview;
  const title = "Changes to your own fuzzing";
  if (!advice) {
    return card(
      title,
      nothing("Advice needs the campaign's build, which is no longer at hand. This rebuilds it:"),
      command("advise", overview),
    );
  }
  if (!advice.length)
    return card(title, nothing("There is no advice until a repair has closed a line."));
  const list = h("div");
  const items = someOf(
    advice.toSorted((one, other) => other.lines - one.lines),
    SHOWN_ADVICE,
    adviceItem,
    list,
  );
  list.firstChild.open = true;
  return card(
    title,
    h("p.muted", "Each with the lines that it adds. No line is counted twice."),
    items,
  );
}

function largestRegions({ regions }) {
  const worthwhile = (row) =>
    regions.get("predicted", row) !== "unreachable" &&
    regions.get("open_because", row) !== "excluded";
  const largest = regions.rows().filter(worthwhile).slice(0, SHOWN_IN_OVERVIEW);
  const item = (region) =>
    h(
      "div.ranked",
      h("b.figure", number(region.payoff)),
      h(
        "div",
        h("p.spread", placeLink(region.place), classTag(region.predicted, region.subtype)),
        h("p.muted", prose(region.reason)),
      ),
    );
  return card(
    "Largest open regions",
    largest.length
      ? h("p.muted", "Each with the lines behind its guard.")
      : nothing("No reachable region is open."),
    largest.map((row) => item(regions.record(row))),
    regions.length > 0 &&
      h("p.onward", link(route("regions"), `All ${counted(regions.length, "open region")}`)),
  );
}

function largestRepairs(corpus) {
  const repairs = corpus
    .rows()
    .filter((row) => corpus.get("role", row) !== "starting" && corpus.get("new_lines", row));
  const item = ({ id, repair, new_lines: lines, mostly_in: file }) =>
    h(
      "div.ranked",
      h("b.figure", `+${number(lines)}`),
      h(
        "div",
        h("p.spread", capitalised(repair), scenarioLink(id)),
        h("p.muted", `Mostly in ${file}`),
      ),
    );
  return card(
    "Largest repairs",
    repairs.length
      ? repairs.slice(0, SHOWN_IN_OVERVIEW).map((row) => item(corpus.record(row)))
      : nothing("No repair has closed a line."),
    h("p.onward", link(route("scenarios"), `All ${counted(corpus.length, "scenario")}`)),
  );
}

function verdicts({ status, rejections }) {
  const tile = ([outcome, count]) =>
    h(
      "a.count",
      { href: route("ledger", "", { outcome }) },
      h("b", number(count)),
      outcomeTag(outcome),
    );
  const reasons = rejections.map(([reason, count]) => [
    link(route("ledger", "", { outcome: "rejected", reason }), reason),
    number(count),
  ]);
  return card(
    "Verdicts",
    h("div.counts", Object.entries(status.verdicts).map(tile)),
    h(
      "p.muted",
      "A region is skipped if it cannot be worked on, or if a scenario that aimed elsewhere closed it.",
    ),
    reasons.length > 0 && grid(["Why rejected", "#Attempts"], reasons),
  );
}

function predictionChecks({ status: { confusion, analysis_errors: errors } }) {
  const rungs = Object.keys(CLASSES).filter((name) =>
    Object.values(confusion).some((row) => name in row),
  );
  const rows = Object.keys(CLASSES).filter((name) => name in confusion);
  return [
    rows.length > 0 &&
      card(
        "Predicted against confirmed",
        grid(
          ["Predicted", ...rungs.map((name) => `#${name}`)],
          rows.map((name) => [name, ...rungs.map((rung) => number(confusion[name][rung] ?? 0))]),
        ),
      ),
    errors.length > 0 &&
      card(
        "Called unreachable, but reached",
        someOf(errors, 10, (place) => placeLink(place), h("p.links")),
      ),
  ];
}

function pluginCosts({ status: { plugins } }) {
  const row = ({ name, attempts, accepted, new_lines: lines, seconds }) => [
    link(route("ledger", "", { plugin: name }), name),
    ...[attempts, accepted, lines].map(number),
    duration(seconds),
  ];
  return [...Map.groupBy(plugins, (plugin) => plugin.kind)].map(([kind, ofKind]) =>
    card(
      `${capitalised(kind)}s`,
      grid(["Plugin", "#Attempts", "#Accepted", "#New lines", "?#Time"], ofKind.map(row)),
    ),
  );
}

function provenance({ runs, source, build_arguments: buildArguments, status }) {
  const run = ({ started, jobs, seed, regions, plugins, stop_reason: stop }) =>
    h(
      "details",
      h(
        "summary",
        `${started.replace("T", " ").replace("+00:00", " UTC")}, ${counted(jobs, "worker")}, seed ${seed}: ${stop ?? "not stopped"}`,
      ),
      regions.length > 0 && h("p", `Regions: ${regions.join(", ")}`),
      h("p", `Plugins: ${plugins.join(", ")}`),
    );
  const built = buildArguments.length > 0 ? `, built with ${buildArguments.join(" ")}` : "";
  return h(
    "footer",
    h("p", `${status.target}, from ${source ?? "its pinned release"}${built}.`),
    someOf(runs.toReversed(), 3, run),
  );
}

async function overviewView() {
  const [overview, code, corpus] = await load("overview", "code", "corpus");
  const { notes } = overview.status;
  return {
    title: "Overview",
    content: [
      headline(overview),
      findingsNotice(overview),
      totals(overview, code),
      h("div.pair", coverageOverTime(overview), linesByClass(code)),
      notes.length > 0 &&
        card(
          "Notes",
          h(
            "ul",
            notes.map((note) => h("li", prose(note))),
          ),
        ),
      h("h2", "What to do next"),
      h("div.pair", adviceCard(overview), largestRegions(code)),
      h("h2", "Where"),
      h(
        "section.card",
        fileMap(code),
        h("p.onward", link(route("source"), `All ${counted(code.files.size, "file")}`)),
      ),
      h("h2", "What worked and what failed"),
      h(
        "div.pair",
        largestRepairs(corpus),
        verdicts(overview),
        pluginCosts(overview),
        predictionChecks(overview),
      ),
      provenance(overview),
    ],
  };
}
