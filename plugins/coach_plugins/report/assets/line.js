// What is known about one line: the page's form of `coach explain`.

const SHOWN_ATTEMPTS = 8;

/** For each line, the open gap that it hangs on; and for each guard's line, its untaken arms. */
function indexGaps({ gaps, arms }) {
  const [holding, untaken] = [new Map(), new Map()];
  for (const gap of gaps.rows().map((row) => gaps.record(row))) {
    for (const line of JSON.parse(gap.lines)) holding.set(line, gap);
    if (gap.arm === null) continue;
    const line = arms.get("line", gap.arm);
    untaken.set(line, [...(untaken.get(line) ?? []), gap]);
  }
  return { holding, untaken };
}

function attemptsAt(ledger, place, arms, deficit) {
  const onArm = ledger.where("arm", (arm) => arms.includes(arm));
  const onDeficit = ledger.where("deficit", (id) => id === deficit);
  const here = ledger.where("place", (each) => each === place);
  return ledger
    .rows()
    .filter(
      (row) => onArm(row) || onDeficit(row) || (here(row) && ledger.get("kind", row) !== "branch"),
    );
}

const part = (title, ...children) => h("section", h("h3", title), children);

function armWords(arm, { guards }) {
  const { condition, label } = guards.arms.record(arm);
  return condition && label && h("p", h("code", condition), " must be ", h("b", label));
}

function guardOf(arm, data) {
  const { code, guards, sources } = data;
  const row = guards.arms.get("line", arm);
  const { file, number: at } = code.lines.record(row);
  const text = sources.get(file)?.split("\n", at)[at - 1] ?? "";
  return [h("p", placeLink(code.place(row))), h("pre", text.trim()), armWords(arm, data)];
}

function causeOf(blocker) {
  const sure = blocker.confidence && blocker.prediction !== "unreachable";
  return [
    h(
      "p",
      classTag(blocker.prediction, blocker.subtype),
      sure && h("span.muted", ` ${percent(blocker.confidence, 1, 0)} confident`),
    ),
    h("p", prose(blocker.reason)),
    blocker.needs && h("p", h("b", "Needs "), prose(blocker.needs)),
  ];
}

function evidenceFor(blocker, { guards: { evidence } }) {
  const item = (found) =>
    h(
      "li",
      h(
        "p.spread",
        classTag(found.class, found.subtype),
        h("span.muted", `weight ${found.weight}, from ${found.plugin}`),
      ),
      h(
        "p",
        found.reason === blocker.reason ? "The reason above." : prose(found.reason),
        found.location && [" See ", placeLink(found.location)],
      ),
    );
  const rows = evidence.find("blocker", blocker.id);
  return (
    rows.length > 0 &&
    part(
      "Evidence",
      someOf(rows, 3, (row) => item(evidence.record(row)), h("ul.entries")),
    )
  );
}

function closingScenario(line, { corpus, overview }) {
  const repair = corpus.first("id", line.scenario)?.repair;
  return part(
    line.state === "start" ? "Reached by" : "Closed by",
    h("p", scenarioLink(line.scenario), repair && `: ${repair}`),
    line.confirmed && h("p", "Confirmed class ", classTag(line.confirmed)),
    command(`replay ${line.scenario}`, overview),
  );
}

function untakenArms(gaps, data) {
  const item = (gap) =>
    h(
      "li",
      armWords(gap.arm, data),
      causeOf(data.code.blockers.first("id", gap.blocker)),
      gap.payoff > 0 && h("p.muted", `${counted(gap.payoff, "line")} behind it`),
    );
  return part("Branches not yet taken", someOf(gaps, 3, item, h("ul.entries")));
}

function lineDetails(row, data) {
  const { code, ledger, gapIndex, overview } = data;
  const line = code.lines.record(row);
  const blocker = code.blockers.first("id", line.blocker);
  const gap = line.scenario ? undefined : gapIndex.holding.get(row);
  const stuck = gap && gap.arm !== null && gap.arm !== line.arm;
  const untaken = line.scenario ? (gapIndex.untaken.get(row) ?? []) : [];
  const attempts = blocker
    ? attemptsAt(ledger, code.place(row), [line.arm, gap?.arm], gap?.deficit).reverse()
    : [];
  const tries = decisionCount(ledger, attempts);
  const tried = someOf(
    attempts,
    SHOWN_ATTEMPTS,
    (each) => decisionItem(ledger.record(each)),
    h("ul.entries.attempts"),
  );
  return [
    h(
      "p.verdict",
      h(`span.swatch.${line.state}`, STATES[line.state].sign),
      h("b", capitalised(STATES[line.state].label)),
    ),
    h("p.mono.muted", line.function),
    blocker &&
      part(
        line.scenario ? "Why it was not reached before" : "Why it is not reached",
        causeOf(blocker),
      ),
    line.arm !== null && part("Guard", guardOf(line.arm, data)),
    stuck &&
      part(
        "Execution gets only as far as",
        guardOf(gap.arm, data),
        gap.blocker !== line.blocker && causeOf(code.blockers.first("id", gap.blocker)),
      ),
    line.scenario && closingScenario(line, data),
    untaken.length > 0 && untakenArms(untaken, data),
    blocker && evidenceFor(blocker, data),
    blocker &&
      part(
        `Attempts (${number(tries)})`,
        attempts.length ? tried : h("p.muted", "None was aimed at this line."),
      ),
    line.state === "open" &&
      part(
        "Work on it",
        command(
          `run ${quoted(overview.status.target)} --region ${quoted(code.place(row))}`,
          overview,
        ),
      ),
  ];
}
