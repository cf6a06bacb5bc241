// A scenario as a sequence diagram: connections on the left, the server on the right.

const FROM_SERVER = new Set(["reply", "closed", "accept"]);
const PACKETS = new Set(["send", "reply"]);

function eventLabel(kind, text, details) {
  const [name, ...rest] = text.split(" ");
  const words = PACKETS.has(kind) ? [h("b", name), " ", rest.join(" ")] : text;
  if (!details.length) return h("p", words);
  const fields = details.map(([path, value]) => h("div", h("dt", path), h("dd", value)));
  return h("details", h("summary", words), h("dl.fields", fields));
}

/** The positions of the steps that a parent lacks. If most are new, marks would say nothing. */
function addedSteps(numbers, inherited, events) {
  const unmatched = [...inherited];
  const steps = [...numbers.keys()].filter(
    (position) => !["reply", "closed"].includes(events[numbers[position]][0]),
  );
  const added = steps.filter((position) => {
    const found = unmatched.indexOf(numbers[position]);
    if (found >= 0) unmatched.splice(found, 1);
    return found < 0;
  });
  return new Set(added.length <= steps.length / 2 ? added : []);
}

/** `numbers` are positions in `events`, as are `inherited`: those of the scenario's parent. */
function sequenceDiagram(numbers, inherited, events, ending, server) {
  const connections = [...new Set(numbers.map((at) => events[at][1]))].filter(Boolean).sort();
  const marked = addedSteps(numbers, inherited, events);
  function row(at, position) {
    const [kind, connection, text, details] = events[at];
    const label = eventLabel(kind, text, details);
    const added = marked.has(position) ? ".added" : "";
    if (!connection) return h(`li.note${added}`, { "data-kind": kind }, label);
    const inbound = FROM_SERVER.has(kind);
    const spoken = h("span.unseen", inbound ? `To ${connection}: ` : `From ${connection}: `);
    const selector = `li.arrow.${inbound ? "back" : "forth"}${PACKETS.has(kind) ? ".packet" : ""}${added}`;
    return h(selector, { style: { "--lane": connections.indexOf(connection) } }, spoken, label);
  }
  const rows = numbers.map(row);
  const lifelines = connections.map((name, lane) =>
    h("div.lifeline", { style: { "--lane": lane }, title: name }, h("span", name)),
  );
  const outcome =
    ending &&
    h("li.note.ending", h("p", h("b", capitalised(ending[0])), ending[1] && `: ${ending[1]}`));
  return [
    h(
      "div.diagram",
      { style: { "--lanes": connections.length || 1 } },
      lifelines,
      h("div.lifeline.server", h("span", server)),
      h("ol", rows, outcome),
    ),
    h(
      "p.muted",
      "Choose a message for its fields. ",
      marked.size > 0 && [
        h("mark", "Marked"),
        " steps are not in the scenario that it was derived from.",
      ],
    ),
  ];
}
