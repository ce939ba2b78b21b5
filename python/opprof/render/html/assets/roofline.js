// Ops against the machine's limits. Ops with no arithmetic have a place only on the chart of bandwidth.
function drawDots(chart, ops, kind) {
  const longest = Math.max(...ops.flatMap((op) => op.points.map((point) => point.ns)));
  const dot = (point, index) =>
    svg("circle", {
      cx: chart.x(point[kind][0]),
      cy: chart.y(point[kind][1]),
      r: 3 + 9 * Math.sqrt(point.ns / longest),
      style: `stroke: var(--c${index}); fill: var(--c${index}); fill-opacity: ${point.isLoose ? 0 : 0.7}; stroke-width: 1.5`,
      tabindex: 0,
      ...tipped(point.tip),
    });
  ops.forEach((op, index) => chart.picture.append(...op.points.filter((p) => p[kind]?.[0]).map((p) => dot(p, index))));
  return chart.picture;
}

const placesOf = (ops, kind) => ops.flatMap((op) => op.points.map((point) => point[kind])).filter(Boolean);

function drawBandwidth({ ops, curves, caches }) {
  const places = [...placesOf(ops, "bandwidth"), ...curves.flatMap(([, points]) => points)];
  const across = logAxis("bytes that one call touches", places.map(([bytes]) => bytes), size);
  const up = logAxis("modelled bytes over measured time", places.map(([, rate]) => rate), (rate) => scaled(rate, "B/s"));
  const chart = drawChart(across, up);
  curves.forEach(([name, points], index) => {
    chart.picture.append(chart.line(points, index ? "roof dashed" : "roof"));
    const [bytes, rate] = index ? points.at(-1) : points[0];
    chart.picture.append(chart.label([bytes, index ? rate / 1.6 : rate], name, index ? "end" : "start"));
  });
  for (const [name, bytes] of caches.filter(([, bytes]) => bytes > across.least && bytes < across.most)) {
    chart.picture.append(chart.line([[bytes, up.least], [bytes, up.most]], "grid dashed"), chart.label([bytes / 1.1, up.least], name, "end"));
  }
  return drawDots(chart, ops, "bandwidth");
}

function drawArithmetic({ ops, levels, peaks }) {
  const places = placesOf(ops, "arithmetic");
  if (!places.length || !levels.length || !peaks.length) return null;
  const rates = levels.map(([, rate]) => rate);
  const top = Math.max(...peaks.map(([, peak]) => peak));
  const across = logAxis("modelled operations for each byte", [...places.map(([x]) => x), 0.03, 100, top / Math.min(...rates)], String);
  const heights = [...places.map(([, y]) => y), top, across.least * Math.min(...rates)];
  const chart = drawChart(across, logAxis("modelled operations over measured time", heights, (rate) => scaled(rate, "op/s")));
  for (const [name, peak] of peaks) {
    const from = Math.max(across.least, peak / Math.max(...rates));
    chart.picture.append(chart.line([[from, peak], [across.most, peak]]), chart.label([across.most, peak], `${name}: ${scaled(peak, "op/s")}`, "end"));
  }
  levels.forEach(([name, rate], index) => {
    const at = across.least * 1.15 * 1.7 ** (levels.length - 1 - index);
    chart.picture.append(chart.line([[across.least, across.least * rate], [top / rate, top]]), chart.label([at, at * rate * 1.15], name, "middle"));
  });
  return drawDots(chart, ops, "arithmetic");
}

widgets.rooflines = (root, devices) => {
  for (const device of devices) {
    root.append(
      html("h3", {}, device.title),
      html("div", { class: "charts" }, drawArithmetic(device), drawBandwidth(device)),
      colourKeys(device.ops.map((op) => op.name)),
    );
  }
  const legend = "A dot is one line at one size, and its area is its time. A hollow one does more than is modelled, so it cannot reach the limit.";
  root.append(html("p", { class: "legend" }, legend));
};
