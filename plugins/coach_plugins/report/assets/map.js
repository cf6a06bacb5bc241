// The map of files: area for executable lines, colour for coverage.

/** Each band's least coverage. Few bands are easier to tell apart than a gradient. */
const BANDS = [0, 25, 50, 75, 90];

/** Squarified treemap (Bruls, Huizing and van Wijk): fill strips while their tiles get squarer. */
function tiled(items, box) {
  let { x, y, width, height } = box;
  const scale = (width * height) / sum(items.map((item) => item.size));
  const waiting = items.toSorted((one, other) => other.size - one.size);
  const tiles = [];
  while (waiting.length) {
    const side = Math.min(width, height);
    const thicknessOf = (strip) => (sum(strip.map((item) => item.size)) * scale) / side;
    function worstRatio(strip) {
      const square = thicknessOf(strip) ** 2 / scale;
      return Math.max(strip[0].size / square, square / strip.at(-1).size);
    }
    const strip = [waiting.shift()];
    while (waiting.length && worstRatio([...strip, waiting[0]]) <= worstRatio(strip))
      strip.push(waiting.shift());
    const [thickness, upright] = [thicknessOf(strip), width >= height];
    let along = 0;
    for (const item of strip) {
      const length = (item.size * scale) / thickness;
      const across = { x: x + along, y, width: length, height: thickness };
      tiles.push({
        item,
        box: upright ? { x, y: y + along, width: thickness, height: length } : across,
      });
      along += length;
    }
    if (upright) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
  }
  return tiles;
}

function fileTile({ item: { file, size }, box }, covered) {
  const figure = percent(covered(file.counts), size, 0);
  const band = BANDS.findLastIndex((least) => parseInt(figure) >= least);
  const words = `${file.name}: ${figure} of ${counted(size, "line")}`;
  const style = {
    left: `${box.x}px`,
    top: `${box.y}px`,
    width: `${box.width}px`,
    height: `${box.height}px`,
  };
  const roomy = box.width > 46 && box.height > 24;
  // The list of files gives the keyboard the same links, without a stop on every tile.
  return h(
    `a.tile.band${band}`,
    { href: route("source", file.name), title: words, "aria-label": words, tabindex: -1, style },
    roomy && [h("span", file.name.split("/").at(-1)), box.height > 42 && h("b", figure)],
  );
}

function folderTiles(files, width, height, covered) {
  const [GAP, LABEL] = [8, 20];
  const byFolder = Map.groupBy(files, (file) => file.name.slice(0, file.name.lastIndexOf("/") + 1));
  const folders = [...byFolder].map(([name, members]) => {
    const items = members.map((file) => ({ file, size: totalIn(file.counts) }));
    return { name, items, size: sum(items.map((item) => item.size)) };
  });
  return tiled(folders, { x: 0, y: 0, width: width + GAP, height: height + GAP }).flatMap(
    ({ item, box }) => {
      const label = item.name && box.height > 3 * LABEL ? LABEL : 0;
      const inner = {
        x: box.x,
        y: box.y + label,
        width: Math.max(2, box.width - GAP),
        height: Math.max(2, box.height - label - GAP),
      };
      const name = h(
        "span.folder",
        { style: { left: `${box.x}px`, top: `${box.y}px`, width: `${inner.width}px` } },
        item.name,
      );
      return [
        ...(label ? [name] : []),
        ...tiled(item.items, inner).map((tile) => fileTile(tile, covered)),
      ];
    },
  );
}

function fileMap(code) {
  const moments = { "At the start": (counts) => counts.start, Now: coveredIn };
  let covered = coveredIn;
  const map = h("div.map");
  const draw = (width) => folderTiles([...code.files.values()], width, map.clientHeight, covered);
  const buttons = Object.entries(moments).map(([label, counter]) => {
    function click({ target }) {
      covered = counter;
      for (const button of buttons) button.ariaPressed = button === target;
      map.replaceChildren(...draw(map.clientWidth));
    }
    return h(
      "button",
      { type: "button", "aria-pressed": String(counter === covered), click },
      label,
    );
  });
  const bands = BANDS.map((least, band) =>
    h("li", h(`span.swatch.band${band}`), `${least}–${BANDS[band + 1] ?? 100}%`),
  );
  return [h("div.spread", h("div.choices", buttons), h("ul.legend", bands)), drawnToFit(map, draw)];
}
