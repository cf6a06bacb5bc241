// Covered lines over time.

const CHART = { height: 290, left: 48, right: 12, top: 22, bottom: 24 };
const TIME_STEPS = [
  1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 604800,
];

function plateauWords({ points, stretch }) {
  const late = `${counted(stretch.lines, "more line")} in the last ${duration(points.at(-1)[0] - stretch.start)}`;
  return stretch.is_plateau
    ? `A plateau from ${duration(stretch.start)} on: ${late}.`
    : `No plateau yet: ${late}.`;
}

function coverageChart({ points, stretch }, total, width) {
  const { height, left, right, top, bottom } = CHART;
  const end = points.at(-1)[0];
  const x = (seconds) => left + ((width - left - right) * seconds) / end;
  const y = (lines) => height - bottom - ((height - top - bottom) * lines) / total;
  const steps = (column) =>
    `M${x(0)} ${y(points[0][column])}${points.map((point) => `H${x(point[0])}V${y(point[column])}`).join("")}`;
  const text = (attributes, words) => svg("text", attributes, words);

  const levels = [0, 25, 50, 75, 100].map((level) => [
    svg("path", { class: "rule", d: `M${left} ${y((total * level) / 100)}H${x(end)}` }),
    text({ x: left - 8, y: y((total * level) / 100) + 4, "text-anchor": "end" }, `${level}%`),
  ]);
  const step = TIME_STEPS.find((each) => x(each) - left >= 70) ?? end;
  const times = Array.from({ length: Math.floor(end / step) + 1 }, (_, at) => at * step).map(
    (seconds) =>
      text(
        { x: x(seconds), y: height - 6, "text-anchor": x(seconds) > width - 30 ? "end" : "middle" },
        duration(seconds),
      ),
  );
  const flat = x(stretch.start);
  const plateau = stretch.is_plateau && [
    svg("rect", { class: "plateau", x: flat, y: top, width: x(end) - flat, height: y(0) - top }),
    svg("path", { class: "knee", d: `M${flat} ${top - 16}V${y(0)}` }),
    text({ class: "label", x: flat + 6, y: top - 6 }, "plateau"),
  ];

  const cursor = svg("path", { class: "cursor" });
  const reading = text({ class: "label", x: x(end) - 6, y: y(0) - 8, "text-anchor": "end" }, "");
  function read({ offsetX }) {
    const [seconds, lines, clean] = points.findLast((point) => x(point[0]) <= offsetX) ?? points[0];
    cursor.setAttribute("d", `M${x(seconds)} ${top}V${y(0)}`);
    reading.textContent = `${duration(seconds)}: ${counted(lines, "line")}, ${number(clean)} without faults`;
  }
  function stopReading() {
    cursor.removeAttribute("d");
    reading.textContent = "";
  }

  const described = `Covered lines over time. ${plateauWords({ points, stretch })}`;
  return svg(
    "svg",
    {
      width,
      height,
      role: "img",
      "aria-label": described,
      pointermove: read,
      pointerleave: stopReading,
    },
    plateau,
    levels,
    times,
    svg("path", { class: "area", d: `${steps(2)}V${y(points[0][1])}Z` }),
    svg("path", { class: "baseline", d: `M${left} ${y(points[0][1])}H${x(end)}` }),
    svg("path", { class: "all", d: steps(1) }),
    svg("path", { class: "clean", d: steps(2) }),
    cursor,
    reading,
  );
}

function coverageOverTime({ timeline, status }) {
  if (status.lines.covered === status.lines.baseline) return null;
  const key = (kind, words) => h("li", h(`span.stroke.${kind}`), words);
  const faults = status.lines.covered > status.lines.covered_without_faults;
  return card(
    "Coverage over time",
    h("p.muted", plateauWords(timeline)),
    drawnToFit(h("div.chart", { style: { height: `${CHART.height}px` } }), (width) => [
      coverageChart(timeline, status.lines.total, width),
    ]),
    h(
      "ul.legend",
      faults && key("all", "with injected faults"),
      key("clean", "without faults"),
      key("baseline", "starting corpus"),
    ),
  );
}
