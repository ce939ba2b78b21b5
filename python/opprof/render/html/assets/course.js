// A figure over time, such as the live bytes. The pointer or the arrows read it off.
const COURSE_PX = 260;

// `values` are for equal steps across. `describe` words one of them.
function withReadings(chart, id, values, firstStep, describe) {
  const cursor = svg("line", { class: "roof", y1: chart.top, y2: chart.bottom, visibility: "hidden" });
  let step = firstStep;
  const read = (at) => {
    step = Math.max(0, Math.min(values.length - 1, at));
    const x = chart.left + ((step + 0.5) / values.length) * (chart.right - chart.left);
    const box = chart.picture.getBoundingClientRect();
    filled(cursor, { x1: x, x2: x, visibility: "visible" }, []);
    showTip(describe(step), box.left + x, box.top + chart.y(values[step]));
  };
  const leave = () => {
    cursor.setAttribute("visibility", "hidden");
    hideTip();
  };
  const pointermove = (event) => {
    const x = event.clientX - chart.picture.getBoundingClientRect().left;
    read(Math.floor(((x - chart.left) / (chart.right - chart.left)) * values.length));
  };
  const keydown = (event) => {
    const next = { ArrowLeft: step - 1, ArrowRight: step + 1, Home: 0, End: Infinity }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    read(next);
  };
  const listeners = { pointermove, keydown, pointerleave: leave, blur: leave, focus: () => read(step) };
  return filled(chart.picture, { tabindex: 0, "data-key": id, ...listeners }, cursor);
}

// The outline of steps that are each `stride` wide.
const stairs = (values, stride) => [
  [0, 0],
  ...values.flatMap((value, step) => [
    [step * stride, value],
    [(step + 1) * stride, value],
  ]),
  [values.length * stride, 0],
];

function drawMemory({ device, peak, peakBytes, peakAtNs, stepNs, most }, width) {
  const across = { title: "time from the start", least: 0, most: most.length * stepNs, text: units.duration };
  const up = { title: `live bytes on ${device}`, least: 0, most: peakBytes * 1.18, text: units.size };
  const chart = drawChart(across, up, width, COURSE_PX);
  const peakStep = most.indexOf(Math.max(...most));
  const atNs = Math.min(peakAtNs ?? (peakStep + 0.5) * stepNs, across.most);
  const anchor = ["start", "middle", "end"][Math.min(2, Math.floor((3 * atNs) / across.most))];
  chart.picture.append(
    chart.line(stairs(most, stepNs), "area"),
    svg("circle", { class: "peak", cx: chart.x(atNs), cy: chart.y(peakBytes), r: 4.5 }),
    filled(chart.label([atNs, peakBytes * 1.03], peak, anchor), { class: "name" }, []),
  );
  return withReadings(
    chart,
    device,
    most,
    peakStep,
    (step) => `${units.size(most[step])} at ${units.duration(step * stepNs)}`,
  );
}

views.courses = ({ courses }, width) => [courses.map((course) => drawMemory(course, width)), notFiltered()];

// A step is [count, wall time, wait for data]. In a long run, neighbours share one.
views.steps = ({ steps }, width) => {
  const means = (at) => steps.map((step) => step[at] / step[0]);
  const [wall, data] = [means(1), means(2)];
  let done = 0;
  const names = steps.map(([count]) => {
    done += count;
    return count > 1 ? `steps ${units.count(done - count + 1)} to ${units.count(done)}` : `step ${units.count(done)}`;
  });
  const across = {
    title: "steps",
    least: 0,
    most: done,
    text: (tick) => (Number.isInteger(tick) ? units.count(tick) : ""),
  };
  const up = { title: "time for a step", least: 0, most: Math.max(1, ...wall) * 1.08, text: units.duration };
  const chart = drawChart(across, up, width, COURSE_PX);
  const waits = data.some(Boolean);
  filled(chart.picture, {}, [
    chart.line(stairs(wall, done / steps.length), "area"),
    waits && chart.line(stairs(data, done / steps.length), "area waiting"),
  ]);
  const describe = (at) =>
    `${names[at]}: ${units.duration(wall[at])}${waits ? `, with ${units.duration(data[at])} waiting for data` : ""}`;
  return [
    withReadings(chart, "steps", wall, 0, describe),
    waits && legendLine("The orange part is the wait for a DataLoader."),
    notFiltered(),
  ];
};
