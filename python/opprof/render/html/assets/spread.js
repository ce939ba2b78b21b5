// The histogram of an op's timed runs.
function drawSpread(buckets) {
  if (!buckets?.[1]) return null;
  const [width, height] = [300, 64];
  const upper = (lower) => lower + bucketWidth(lower);
  const [least, most] = [buckets[0][0], upper(buckets.at(-1)[0])];
  const x = (ns) => ((Math.log1p(ns) - Math.log1p(least)) / (Math.log1p(most) - Math.log1p(least))) * width;
  const tallest = Math.max(...buckets.map(([, runs]) => runs));
  const column = ([lower, runs]) => {
    const tall = Math.max(2, (runs / tallest) * height);
    const text = `${units.count(runs)} from ${units.duration(lower)} to ${units.duration(upper(lower))}`;
    const { pointermove, pointerleave } = tipped(text);
    const wide = Math.max(1.5, x(upper(lower)) - x(lower) - 1);
    return svg("rect", {
      class: "column",
      x: x(lower),
      y: height - tall,
      width: wide,
      height: tall,
      pointermove,
      pointerleave,
    });
  };
  const picture = svg(
    "svg",
    { width, height: height + 18, role: "img", "aria-label": "Histogram of the timed runs" },
    buckets.map(column),
    svg("line", { class: "roof", x2: width, y1: height, y2: height }),
    svg("text", { y: height + 14 }, units.duration(least)),
    svg("text", { x: width, y: height + 14, "text-anchor": "end" }, units.duration(most)),
  );
  return html("div", {}, html("h3", {}, "Spread of the timed runs"), picture);
}
