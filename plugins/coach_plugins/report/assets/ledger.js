// Every decision, and the pieces with which other views show one.

const repairOf = ({ repair, about }) =>
  repair && capitalised(about ? `${repair} (${about})` : repair);

function verdictWords({ detail, scenario, outcome }) {
  const lead = { accepted: ". Scenario ", rejected: ". Closest candidate ", skipped: " " }[outcome];
  return [prose(capitalised(detail)), scenario && [lead, scenarioLink(scenario)]];
}

/** In a long campaign, an old rejection stands for those like it that the page leaves out. */
const decisionCount = (ledger, rows) =>
  rows.reduce((sum, row) => sum + ledger.get("stands_for", row), 0);

function decisionItem(decision) {
  const when = h("span.muted", `#${decision.number} · ${duration(decision.seconds)}`);
  return h(
    "li",
    h("p.spread", h("span", outcomeTag(decision.outcome), " ", repairOf(decision)), when),
    h("p.muted", verdictWords(decision)),
  );
}

async function ledgerView() {
  const [ledger] = await load("ledger");
  const list = filteredList({
    view: "ledger",
    table: ledger,
    rows: ledger.rows().reverse(),
    noun: "decision",
    searched: [
      "place",
      "function",
      "deficit",
      "repair",
      "about",
      "detail",
      "scenario",
      "plugins",
      "outcome",
      "prediction",
    ],
    facets: [
      { name: "outcome", column: "outcome" },
      { name: "class", column: "prediction" },
      { name: "plugin", column: "plugins", values: JSON.parse },
      { name: "reason", column: "reason" },
      { name: "repair", column: "repair" },
    ],
    headings: ["?#No.", "Outcome", "Region", "What was tried, and the verdict", "?Plugins"],
    cells: (decision) => [
      [number(decision.number), h("small", duration(decision.seconds))],
      [outcomeTag(decision.outcome), h("small", decision.prediction)],
      [placeLink(decision.place), h("small.mono", decision.function)],
      [decision.repair && h("p", h("b", repairOf(decision))), verdictWords(decision)],
      h("small", JSON.parse(decision.plugins).join(", ")),
    ],
  });
  const leftOut = decisionCount(ledger, ledger.rows()) - ledger.length;
  const listed = leftOut
    ? `Newest first, without ${counted(leftOut, "old rejection")} that coach ledger lists.`
    : "Every decision, newest first.";
  const about = `${listed} Accepted means that the region ran in every replay, and not in the control.`;
  return {
    title: "Ledger",
    content: [heading("Ledger", about), list.content],
    update: list.update,
  };
}
