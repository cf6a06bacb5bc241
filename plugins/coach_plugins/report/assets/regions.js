// Every region that is still open.

async function regionsView() {
  const [{ regions }] = await load("code");
  regions.derive("file", "place", (place) => place.slice(0, place.lastIndexOf(":")));
  const unreachable = regions.where("predicted", (name) => name === "unreachable");
  const list = filteredList({
    view: "regions",
    table: regions,
    rows: regions.rows().sort((one, other) => unreachable(one) - unreachable(other)),
    noun: "region",
    searched: ["place", "function", "subtype", "reason", "needs"],
    facets: [
      { name: "class", column: "predicted" },
      { name: "subtype", column: "subtype" },
      { name: "file", column: "file" },
    ],
    headings: ["#Lines", "Region", "Why", "?#Attempts"],
    cells: (region) => [
      h("b", number(region.payoff)),
      [placeLink(region.place), h("small.mono", region.function)],
      [
        classTag(region.predicted, region.subtype),
        " ",
        prose(region.reason),
        region.needs && h("small", "Needs ", prose(region.needs)),
      ],
      number(region.attempts),
    ],
  });
  const about =
    "Uncovered code behind a guard that ran. The largest come first, and the unreachable last.";
  return {
    title: "Open regions",
    content: [heading("Open regions", about), list.content],
    update: list.update,
  };
}
