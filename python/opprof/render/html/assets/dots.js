// Puts dots on a chart so that none hides another, and names those with the most headroom.
const LABELS = 8;

// A dot that would cover an earlier one steps aside. It keeps its height, and a line leads to its true place.
function freePlace(chart, dot, placed) {
  const isFree = (x) => placed.every((other) => Math.hypot(other.x - x, other.y - dot.y) >= other.r + dot.r);
  for (let step = 0; step < chart.right - chart.left; step += 2) {
    const x = [dot.trueX + step, dot.trueX - step].find((x) => x > chart.left && x < chart.right && isFree(x));
    if (x !== undefined) return x;
  }
  return dot.trueX;
}

// Beside the dot if there is room, or else as near above or below it as can be.
function drawLabel(chart, { x, y, r, name }, taken) {
  // Kernels' names often differ only near their ends.
  const text = name.length > 28 ? `${name.slice(0, 14)}…${name.slice(-13)}` : name;
  const width = text.length * LETTER_PX;
  const boxes = [0, -1, 1, -2, 2, -3, 3].flatMap((rows) =>
    [x + r + 4, x - r - 4 - width].map((left) => ({
      left,
      right: left + width,
      top: y - 7 + rows * 15,
      bottom: y + 7 + rows * 15,
    })),
  );
  const isInside = (box) =>
    box.left > chart.left && box.right < chart.right + 20 && box.top > chart.top && box.bottom < chart.bottom;
  const box = boxes.find((box) => isInside(box) && !taken.some((other) => overlap(box, other)));
  if (!box) return null;
  taken.push(box);
  const leader = svg("line", {
    class: "leader",
    x1: x,
    y1: y,
    x2: box.left > x ? box.left - 1 : box.right,
    y2: box.top + 7,
  });
  return [leader, svg("text", { class: "name", x: box.left, y: box.bottom - 3 }, text)];
}

// `dots` come by headroom, the most first. `placeOf` gives a dot's two values.
function drawDots(chart, id, dots, placeOf) {
  const longestNs = Math.max(...dots.map((dot) => dot.ns));
  const placed = [];
  for (const dot of dots) {
    const [across, up] = placeOf(dot);
    const next = { ...dot, trueX: chart.x(across), y: chart.y(up), r: 4 + 6 * Math.sqrt(dot.ns / longestNs) };
    placed.push({ ...next, x: freePlace(chart, next, placed) });
  }
  const circle = ({ x, y, r, colour, isLoose, isSelected, pairs, tip }, at) => {
    const style = `--colour: var(--c${colour})`;
    const kind = classes("dot", isLoose && "loose", isSelected && "selected");
    return svg("circle", {
      class: kind,
      role: "button",
      cx: x,
      cy: y,
      r: r - 0.75,
      style,
      ...selecting(`${id} ${at}`, pairs),
      ...tipped(tip),
    });
  };
  const taken = [
    ...chart.labelBoxes,
    ...placed.map(({ x, y, r }) => ({ left: x - r, right: x + r, top: y - r, bottom: y + r })),
  ];
  const isFirstOfOp = (dot, at) => placed.findIndex(({ name }) => name === dot.name) === at;
  const labels = placed
    .filter(isFirstOfOp)
    .slice(0, LABELS)
    .map((dot) => drawLabel(chart, dot, taken));
  const leaders = placed.map(
    ({ x, y, trueX }) => x !== trueX && svg("line", { class: "leader", x1: trueX, x2: x, y1: y, y2: y }),
  );
  return withArrows(filled(chart.picture, {}, [leaders, labels, placed.map(circle)]));
}
