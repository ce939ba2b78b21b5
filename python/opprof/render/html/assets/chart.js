// Axes with a grid. An axis is {title, least, most, isLog, text}.
function ticksOf({ least, most, isLog }) {
  const ticks = [];
  if (isLog) {
    const stride = Math.ceil(Math.log10(most / least) / 8);
    for (let power = Math.ceil(Math.log10(least)); 10 ** power <= most; power += stride) ticks.push(10 ** power);
    return ticks;
  }
  const power = 10 ** Math.floor(Math.log10(most / 6));
  const step = [1, 2, 5, 10].find((factor) => most / (factor * power) <= 8) * power;
  for (let tick = 0; tick <= most; tick += step) ticks.push(tick);
  return ticks;
}

function logAxis(title, values, text) {
  const positive = values.filter((value) => value > 0);
  return { title, least: Math.min(...positive) / 2, most: Math.max(...positive) * 2.5, isLog: true, text };
}

function drawChart(across, up, width = 700, height = 380) {
  const [left, right, top, bottom] = [84, width - 20, 10, height - 40];
  const position = ({ least, most, isLog }, from, to) => (value) =>
    from + (to - from) * (isLog ? Math.log(value / least) / Math.log(most / least) : (value - least) / (most - least));
  const [x, y] = [position(across, left, right), position(up, bottom, top)];
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": `${up.title} against ${across.title}` },
    ticksOf(across).map((tick) => [
      svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom }),
      svg("text", { x: x(tick), y: bottom + 15, "text-anchor": "middle" }, across.text(tick)),
    ]),
    ticksOf(up).map((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, up.text(tick)),
    ]),
    svg("text", { x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, across.title),
    svg("text", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, up.title),
  );
  const line = (points, kind = "roof") =>
    svg("polyline", { class: kind, points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" ") });
  const label = ([a, b], text, anchor) => svg("text", { x: x(a), y: y(b) - 5, "text-anchor": anchor }, text);
  return { picture, x, y, line, label, left, right };
}
