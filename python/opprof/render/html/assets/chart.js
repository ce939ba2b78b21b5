// Axes with a grid, drawn at their size on screen, so that text is never scaled down.
// An axis is {title, least, most, isLog, text}.
const LETTER_PX = 6.8;

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

function ticksOf({ least, most, isLog }, mostTicks = 8) {
  const ticks = [];
  if (isLog) {
    const stride = Math.ceil(Math.log10(most / least) / mostTicks);
    for (let power = Math.ceil(Math.log10(least)); 10 ** power <= most; power += stride) ticks.push(10 ** power);
    return ticks;
  }
  const power = 10 ** Math.floor(Math.log10(most / mostTicks));
  const step = [1, 2, 5, 10].find((factor) => most / (factor * power) <= mostTicks) * power;
  for (let tick = 0; tick <= most; tick += step) ticks.push(tick);
  return ticks;
}

function logAxis(title, values, text) {
  const positive = values.filter((value) => value > 0);
  return { title, least: Math.min(...positive) / 2, most: Math.max(...positive) * 2.5, isLog: true, text };
}

function drawChart(across, up, width, height) {
  const [left, right, top, bottom] = [92, width - 24, 12, height - 42];
  const position =
    ({ least, most, isLog }, from, to) =>
    (value) =>
      from +
      (to - from) * (isLog ? Math.log(value / least) / Math.log(most / least) : (value - least) / (most - least));
  const [x, y] = [position(across, left, right), position(up, bottom, top)];
  const picture = svg(
    "svg",
    { width, height, role: "group", "aria-label": `${up.title} against ${across.title}` },
    ticksOf(across, Math.min(8, Math.ceil(width / 100))).map((tick) => [
      svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom }),
      svg("text", { x: x(tick), y: bottom + 16, "text-anchor": "middle" }, trimmed(across.text(tick))),
    ]),
    ticksOf(up).map((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, trimmed(up.text(tick))),
    ]),
    svg("text", { x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, across.title),
    svg("text", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, up.title),
  );
  const line = (points, kind = "roof") =>
    svg("polyline", { class: kind, points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") });
  const labelBoxes = [];
  const label = ([a, b], text, anchor) => {
    const wide = text.length * LETTER_PX;
    const from = x(a) - wide * { start: 0, middle: 0.5, end: 1 }[anchor];
    const box = { left: from, right: from + wide, top: y(b) - 16, bottom: y(b) - 3 };
    // The roofs of two types can lie close together.
    const shift = labelBoxes.some((other) => overlap(box, other)) ? 18 : 0;
    labelBoxes.push({ ...box, top: box.top + shift, bottom: box.bottom + shift });
    return svg("text", { x: x(a), y: y(b) - 5 + shift, "text-anchor": anchor }, text);
  };
  return { picture, x, y, line, label, labelBoxes, left, right, top, bottom };
}
