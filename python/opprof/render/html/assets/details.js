// What a row opens to.
function drawParts(title, parts) {
  if (!parts) return null;
  const titles = ["Count", "Time", "%"].map((name) => html("th", {}, name));
  const row = ([lines, ...figures]) =>
    html("tr", {}, html("td", { class: "text" }, lines.join("\n← ")), figures.map((text) => html("td", {}, text)));
  return html("div", {}, html("table", {}, html("tr", {}, html("th", { class: "text" }, title), titles), parts.map(row)));
}

function drawSpread(buckets) {
  if (!buckets) return null;
  const [width, height] = [340, 96];
  // Each power of two has eight buckets.
  const upper = (lower) => lower + Math.max(1, 2 ** Math.floor(Math.log2(lower)) / 8);
  const [least, most] = [buckets[0][0], upper(buckets.at(-1)[0])];
  const x = (ns) => (Math.log1p(ns) - Math.log1p(least)) / (Math.log1p(most) - Math.log1p(least)) * width;
  const tallest = Math.max(...buckets.map(([, runs]) => runs));
  const column = ([lower, runs]) => {
    const tall = Math.max(2, (runs / tallest) * height);
    const text = `${runs.toLocaleString("en")} from ${duration(lower)} to ${duration(upper(lower))}`;
    const wide = Math.max(1.5, x(upper(lower)) - x(lower) - 1);
    return svg("rect", { class: "column", x: x(lower), y: height - tall, width: wide, height: tall, ...tipped(text) });
  };
  const picture = svg(
    "svg",
    { width, height: height + 18, role: "img", "aria-label": "Histogram of the timed runs" },
    buckets.map(column),
    svg("line", { class: "roof", x2: width, y1: height, y2: height }),
    svg("text", { y: height + 14 }, duration(least)),
    svg("text", { x: width, y: height + 14, "text-anchor": "end" }, duration(most)),
  );
  return html("div", {}, html("h3", {}, "Spread of the timed runs"), picture);
}

function drawDetails(name, { facts, spread, ops, shapes, stacks }) {
  const fact = ([title, text]) => [html("dt", {}, title), html("dd", {}, text)];
  return html(
    "div",
    { class: "panels" },
    name && html("code", { class: "whole" }, name),
    facts && html("div", {}, html("dl", { class: "facts" }, facts.map(fact))),
    drawSpread(spread),
    drawParts("Op", ops),
    drawParts("Shape", shapes),
    drawParts("Line", stacks),
  );
}
