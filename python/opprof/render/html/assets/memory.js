// The most bytes that were alive in each step of time.
widgets.courses = (root, courses) => {
  for (const { title, stepNs, most } of courses) {
    const [WIDTH, HEIGHT] = [1400, 280];
    const endNs = most.length * stepNs;
    const across = { title: "time from the start", least: 0, most: endNs, text: duration };
    const up = { title: "live bytes", least: 0, most: Math.max(1, ...most) * 1.08, text: size };
    const chart = drawChart(across, up, WIDTH, HEIGHT);
    const outline = most.flatMap((bytes, step) => [[step * stepNs, bytes], [(step + 1) * stepNs, bytes]]);
    chart.picture.append(chart.line([[0, 0], ...outline, [endNs, 0]], "area"));
    const pointermove = (event) => {
      const box = chart.picture.getBoundingClientRect();
      const x = ((event.clientX - box.left) / box.width) * WIDTH;
      const step = Math.floor(((x - chart.left) / (chart.right - chart.left)) * most.length);
      if (step in most) showTip(`${size(most[step])} at ${duration(step * stepNs)}`, event.clientX, event.clientY);
      else hideTip();
    };
    root.append(html("h3", {}, title), html("div", { pointermove, pointerleave: hideTip }, chart.picture));
  }
};
