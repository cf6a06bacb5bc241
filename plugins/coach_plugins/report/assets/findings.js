// Crashes, hangs, undefined behaviour and leaks.

const SHOWN_FRAMES = 6;
const SHOWN_FINDINGS = 30;

function findingsNotice({ findings, findings_in_words: found, unexamined }) {
  const waiting =
    unexamined.length > 0 && `${counted(unexamined.length, "failure")} not yet examined. `;
  return (
    (findings.length > 0 || waiting) &&
    h(
      "p.notice",
      found && h("b", `Found ${found}. `),
      waiting,
      link(route("findings"), "See the details"),
    )
  );
}

function stackOf([label, frames], code) {
  function frame({ function: name, file, line }) {
    const place = line ? `${file}:${line}` : file;
    return h(
      "li.spread",
      h("span.mono", name),
      code.files.has(file) ? placeLink(place) : h("span.mono.muted", place),
    );
  }
  return [h("h4", capitalised(label)), someOf(frames, SHOWN_FRAMES, frame, h("ol.frames"))];
}

function findingCard(found, overview, code) {
  const facts = {
    Needs: found.needs.length ? found.needs.map((need) => h("p", need)) : "nothing special",
    Scenario: [
      scenarioLink(found.scenario),
      found.minimised ? ", minimised" : ", not yet minimised",
    ],
    Reproduces: found.minimised && `in ${found.reproduced} of ${counted(found.replays, "replay")}`,
    Seen: `in ${counted(found.occurrences, "scenario")}, first at ${duration(found.seconds)}`,
    Build: `${found.build}, ${found.sanitizers.length ? `-fsanitize=${found.sanitizers}` : "plain"}`,
    "Plain build": found.sanitizers.length > 0 && found.plain,
  };
  const tags = [
    found.kind,
    found.needs_fault && "injected fault",
    found.needs_config && "special config",
  ];
  const listed = Object.entries(facts).map(
    ([name, value]) => value && [h("dt", name), h("dd", value)],
  );
  return h(
    "section.card.finding",
    h(
      "div.spread",
      h("h2", found.title),
      h(
        "span",
        joined(
          tags.map((tag) => classTag(tag)),
          " ",
        ),
      ),
    ),
    h(
      "div.pair",
      h(
        "div",
        Object.entries(found.stacks).map((stack) => stackOf(stack, code)),
      ),
      h("dl.facts", listed),
    ),
    command(`replay ${found.id}`, overview),
  );
}

function unexaminedCard(overview) {
  const item = ({ scenario, ending, seconds }) =>
    h(
      "li.spread",
      h("span", scenarioLink(scenario), ` ${ending}`),
      h("span.muted", duration(seconds)),
    );
  return card(
    "Not yet examined",
    h(
      "p.muted",
      "The run ended before these were grouped and minimised. This command goes on with them:",
    ),
    command("findings", overview),
    someOf(overview.unexamined, SHOWN_FRAMES, item, h("ul.entries")),
  );
}

async function findingsView() {
  const [overview, code] = await load("overview", "code");
  const { findings, findings_in_words: found, unexamined, dismissals } = overview;
  const dismissed = Object.entries(dismissals).map(([why, count]) =>
    h("p", `${counted(count, "failure")}: ${why}.`),
  );
  return {
    title: "Crashes",
    content: [
      heading(
        "Crashes and hangs",
        found
          ? `${found}. Failures with the same stack count once, and the gravest come first.`
          : "No findings.",
      ),
      someOf(findings, SHOWN_FINDINGS, (each) => findingCard(each, overview, code)),
      unexamined.length > 0 && unexaminedCard(overview),
      dismissed.length > 0 && card("Not held against the server", dismissed),
    ],
  };
}
