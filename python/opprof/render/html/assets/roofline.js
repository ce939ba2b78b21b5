// Ops against the machine's limits. Ops with no arithmetic have a place only on the chart of bandwidth.
const MOST_DOTS = 40;
// Smaller ones would stretch the axes, and crowd the dots that matter into a corner.
const LEAST_DOT_SHARE = 0.001;
const COLOURS = 9;
const CHART_PX = 380;
const NARROWEST_CHART_PX = 560;

function drawBandwidth({ device, curves, caches }, dots, width) {
  const placeOf = (dot) => [dot.bytes, dot.byteRate];
  const places = [...dots.map(placeOf), ...curves.flatMap(([, points]) => points)];
  const across = logAxis(
    "bytes that one call touches",
    places.map(([bytes]) => bytes),
    units.size,
  );
  const up = logAxis(
    "modelled bytes a second",
    places.map(([, rate]) => rate),
    units.byte_rate,
  );
  const chart = drawChart(across, up, width, CHART_PX);
  curves.forEach(([name, points], index) => {
    chart.picture.append(chart.line(points, index ? "roof dashed" : "roof"));
    const [bytes, rate] = index ? points.at(-1) : points[0];
    chart.picture.append(chart.label([bytes, index ? rate / 1.6 : rate], name, index ? "end" : "start"));
  });
  for (const [name, bytes] of caches.filter(([, bytes]) => bytes > across.least && bytes < across.most)) {
    chart.picture.append(
      chart.line(
        [
          [bytes, up.least],
          [bytes, up.most],
        ],
        "grid dashed",
      ),
      chart.label([bytes / 1.1, up.least], name, "end"),
    );
  }
  return drawDots(chart, `${device} bandwidth`, dots, placeOf);
}

function drawArithmetic({ device, levels, peaks }, dots, width) {
  const placeOf = (dot) => [dot.intensity, dot.opRate];
  const places = dots.map(placeOf);
  const rates = levels.map(([, rate]) => rate);
  const top = Math.max(...peaks.map(([, peak]) => peak));
  const across = logAxis(
    "modelled operations for each byte",
    [...places.map(([x]) => x), 0.03, 100, top / Math.min(...rates)],
    String,
  );
  const heights = [...places.map(([, y]) => y), top, across.least * Math.min(...rates)];
  const chart = drawChart(across, logAxis("modelled operations a second", heights, units.op_rate), width, CHART_PX);
  for (const [name, peak] of peaks) {
    const from = Math.max(across.least, peak / Math.max(...rates));
    chart.picture.append(
      chart.line([
        [from, peak],
        [across.most, peak],
      ]),
      chart.label([across.most, peak], `${name}: ${units.op_rate(peak)}`, "end"),
    );
  }
  levels.forEach(([name, rate], index) => {
    const at = across.least * (across.most / across.least) ** (0.1 + 0.055 * (levels.length - 1 - index));
    chart.picture.append(
      chart.line([
        [across.least, across.least * rate],
        [top / rate, top],
      ]),
      chart.label([at, at * rate * 1.15], name, "end"),
    );
  });
  return drawDots(chart, `${device} arithmetic`, dots, placeOf);
}

// One for each op, line and size. The costliest are kept, and of those the most headroom comes first.
function dotsOf(roofline, records) {
  const [ops] = page.datasets;
  const keys = [page.rowKey, "line"].filter((key) => ops.has(key));
  const fields = [...keys.map((key) => ops.nameField(key)), ops.formula(roofline.size)];
  const groups = splitBy(records, (record) => fields.map((field) => field[record]).join("\n")).values();
  const ranked = [...groups].map((records) => [page.timeOf(records), records]).sort((a, b) => b[0] - a[0]);
  const leastNs = LEAST_DOT_SHARE * page.timeOf(records);
  const dots = ranked
    .filter(([ns]) => ns >= leastNs)
    .slice(0, MOST_DOTS)
    .map(([, records]) => {
      const dot = Object.fromEntries(
        Object.entries(roofline.dot).map(([name, formula]) => [name, ops.formula(formula)(records)]),
      );
      const pairs = keys.map((key, at) => [key, fields[at][records[0]]]);
      const figures = contentOf(roofline.tip.map((formula) => ops.formula(formula)(records)));
      const tip = [...pairs.map(([, name]) => name), ...figures].join("\n");
      return {
        ...dot,
        name: pairs[0][1],
        isLoose: dot.headroom === null,
        pairs,
        tip,
        isSelected: ops.holdsSelected(records),
      };
    });
  return [dots.sort((a, b) => b.headroom - a.headroom), ranked.length - dots.length];
}

function drawDevice(roofs, dots, width) {
  const names = [...new Set(dots.map((dot) => dot.name))];
  const coloured = dots.map((dot) => ({ ...dot, colour: Math.min(names.indexOf(dot.name), COLOURS) }));
  const computing = roofs.levels.length && roofs.peaks.length ? coloured.filter((dot) => dot.opRate) : [];
  const chartPx =
    computing.length && width >= 2 * NARROWEST_CHART_PX ? Math.floor(width / 2) - 8 : Math.min(width, 900);
  return [
    html("h3", {}, roofs.title),
    html(
      "div",
      { class: "charts" },
      computing.length > 0 && drawArithmetic(roofs, computing, chartPx),
      drawBandwidth(roofs, coloured, chartPx),
    ),
    colourKeys(
      names.length > COLOURS ? [...names.slice(0, COLOURS), counted(names.length - COLOURS, "other op")] : names,
    ),
  ];
}

views.roofline = (roofline, width) => {
  const [ops] = page.datasets;
  const { key, plotted } = roofline.standing;
  const standings = ops.groups(ops.filtered, key);
  const [dots, dotsLeftOut] = dotsOf(roofline, standings.get(plotted) ?? []);
  const byDevice = splitBy(dots, (dot) => dot.device);
  const absent = [...standings]
    .filter(([name]) => name !== plotted)
    .map(([name, records]) => {
      const share = units.percent(page.timeOf(records) / page.totalNs || 0);
      const text = `${counted(ops.groups(records, page.rowKey).size, "op")} ${name} (${share}% of the time)`;
      return html("button", { class: "link", ...selecting("absent", [[key, name]]) }, text);
    });
  const ranking = roofline.ranking.grouping;
  const ranked = rowsOf(ranking, ops.filtered);
  return [
    ranked.length > 0 && html("h3", {}, "Farthest from their limits"),
    ranked.length > 0 && drawRecords({ ...roofline.ranking, id: "roofline" }, ranking, ranked),
    roofline.devices.map((roofs) => byDevice.has(roofs.device) && drawDevice(roofs, byDevice.get(roofs.device), width)),
    absent.length > 0 &&
      withArrows(
        html(
          "p",
          { class: "absent" },
          "Not plotted: ",
          absent.map((link, at) => [at > 0 && ", ", link]),
          ".",
        ),
      ),
    dotsLeftOut > 0 && legendLine(`${counted(dotsLeftOut, "more dot")} with less time left out. Filter to see them.`),
    dots.length > 0 &&
      legendLine(
        "A dot is one op on one line at one size, and grows with its time. A hollow one does more than is modelled, so it has no limit. ",
        "A dot that would hide another is moved sideways, and a line leads to its place.",
      ),
    ignoredTerms(ops),
  ];
};
