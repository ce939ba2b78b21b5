// A buffer's tensors by offset. Those that share bytes are in separate lanes.
// A tensor is [offset, size, name, colour, lane].
const AXIS_PX = 22;
const LEAST_SPAN_BYTES = 64;
const MATCHES_LISTED = 12;

// The state's "bytes" is "from-to". Without it the map shows the whole buffer.
function windowOf(buffer) {
  const [from, to] = state.get("bytes").split("-").map(Number);
  return to > from && to <= buffer.size ? { from, span: to - from } : { from: 0, span: buffer.size };
}

function bytesText(buffer, from, span) {
  const kept = Math.round(Math.min(buffer.size, Math.max(LEAST_SPAN_BYTES, span)));
  const start = Math.round(Math.max(0, Math.min(from, buffer.size - kept)));
  return kept === buffer.size ? null : `${start}-${start + kept}`;
}

const lanePxOf = (buffer) => (buffer.lanes > 16 ? 16 : 28);
const tensorText = ([offset, bytes, name]) =>
  `${name}\n${units.size(bytes)} (${units.count(bytes)} bytes) at offset ${units.count(offset)}`;

function paintMap(canvas, buffer, { from, span }, isFound) {
  const lanePx = lanePxOf(buffer);
  const [width, height] = [canvas.width / devicePixelRatio, canvas.height / devicePixelRatio];
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(document.body);
  const colours = buffer.keys.map((_, index) => style.getPropertyValue(`--c${index}`));
  const x = (bytes) => ((bytes - from) / span) * width;
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  Object.assign(pen, {
    font: "12px system-ui, sans-serif",
    textBaseline: "middle",
    globalAlpha: 1,
    fillStyle: style.getPropertyValue("--dim"),
  });
  const step = Math.max(1, ticksOf({ most: span })[1]);
  for (let tick = Math.ceil(from / step) * step; tick < from + span; tick += step) {
    pen.fillRect(x(tick), 4, 1, 14);
    pen.fillText(step * 100 >= tick ? trimmed(units.size(tick)) : units.count(tick), x(tick) + 4, 11);
  }
  // What the search found is painted last, over any twin.
  const drawn = buffer.tensors.filter((tensor) => tensor[4] !== null).sort((a, b) => isFound(a) - isFound(b));
  for (const tensor of drawn) {
    const [offset, bytes, name, colour, lane] = tensor;
    const [left, right, top] = [Math.max(0, x(offset)), Math.min(width, x(offset + bytes)), AXIS_PX + lane * lanePx];
    if (right <= left) continue;
    Object.assign(pen, { globalAlpha: isFound(tensor) ? 1 : 0.2, fillStyle: colours[colour] });
    pen.fillRect(left, top, right - left > 3 ? right - left - 1 : Math.max(1, right - left), lanePx - 2);
    if (right - left < 24 || pen.measureText(name).width > right - left - 8) continue;
    pen.fillStyle = "#000";
    pen.fillText(name, left + 4, top + lanePx / 2 - 0.5);
  }
}

// A drag or the wheel paints at once, and changes the state when it rests.
function drawMap(buffer, width, isFound) {
  let shown = windowOf(buffer);
  let resting;
  const commit = () => state.change({ bytes: bytesText(buffer, shown.from, shown.span) }, "map");
  const moveTo = (from, span) => {
    shown = { span, from: Math.max(0, Math.min(from, buffer.size - span)) };
    paintMap(canvas, buffer, shown, isFound);
  };
  // The byte at `fraction` of the width stays where it is.
  const zoom = (factor, fraction = 0.5) => {
    const span = Math.min(buffer.size, Math.max(LEAST_SPAN_BYTES, shown.span * factor));
    moveTo(shown.from + (shown.span - span) * fraction, span);
  };
  const thenCommit = (act) => (event) => {
    act(event);
    commit();
  };
  const wheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(event.deltaY < 0 ? 0.8 : 1.25, event.offsetX / width);
    clearTimeout(resting);
    resting = setTimeout(commit, 300);
  };
  const keydown = (event) => {
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    const step = { ArrowLeft: -0.2, ArrowRight: 0.2 }[event.key];
    if (!(factor || step) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (factor) zoom(factor);
    else moveTo(shown.from + step * shown.span, shown.span);
    commit();
  };
  const pointermove = (event) => {
    const pixelBytes = shown.span / width;
    if (event.buttons) moveTo(shown.from - event.movementX * pixelBytes, shown.span);
    const [at, lane] = [
      shown.from + event.offsetX * pixelBytes,
      Math.floor((event.offsetY - AXIS_PX) / lanePxOf(buffer)),
    ];
    const within = (slack) =>
      buffer.tensors.filter(
        ([offset, bytes, , , its]) => its === lane && at >= offset - slack && at < offset + bytes + slack,
      );
    const twins = within(0);
    const tensor = twins.find(isFound) ?? twins[0] ?? within(pixelBytes)[0];
    if (!tensor) return hideTip();
    showTip(
      tensorText(tensor) + (twins[1] ? `\nand ${units.count(twins.length - 1)} more in the same place` : ""),
      event.clientX,
      event.clientY,
    );
  };
  const height = AXIS_PX + Math.max(1, buffer.lanes) * lanePxOf(buffer) + 4;
  const canvas = html("canvas", {
    width: width * devicePixelRatio,
    height: height * devicePixelRatio,
    style: `width: ${width}px; height: ${height}px`,
    tabindex: 0,
    role: "img",
    "data-key": "map",
    "aria-label": "Map of the buffer. Plus and minus zoom, and the arrows move.",
    ...{ wheel, keydown, pointermove, pointerleave: hideTip },
    pointerdown: (event) => canvas.setPointerCapture(event.pointerId),
    pointerup: () => shown.from !== windowOf(buffer).from && commit(),
    dblclick: thenCommit((event) => zoom(0.25, event.offsetX / width)),
  });
  paintMap(canvas, buffer, shown, isFound);
  const zoomButtons = [
    ["Zoom in", 0.5],
    ["Zoom out", 2],
    ["Whole", Infinity],
  ].map(([label, factor]) =>
    button(
      label,
      label,
      thenCommit(() => zoom(factor)),
    ),
  );
  const range = html("span", { class: "dim" }, `${units.size(shown.span)} from offset ${units.count(shown.from)}`);
  return [html("div", { class: "controls" }, zoomButtons, range), canvas];
}

// From every buffer. Choosing one shows it in its map.
function drawMatches(buffers, isFound) {
  const matches = buffers.flatMap((buffer) => buffer.tensors.filter(isFound).map((tensor) => ({ buffer, tensor })));
  const column = (title, value, text) => ({
    title,
    isText: !text,
    value,
    text: text ? (row) => text(value(row)) : value,
  });
  const columns = [
    column("Tensor", ({ tensor }) => tensor[2]),
    column("Buffer", ({ buffer }) => buffer.name),
    column("Size", ({ tensor }) => tensor[1], units.size),
    column("Offset", ({ tensor }) => tensor[0], units.count),
  ];
  const row = ({ buffer, tensor }, at) => {
    const [offset, bytes] = tensor;
    const place = { buffer: String(buffer.number), bytes: bytesText(buffer, offset - bytes, 3 * bytes) };
    const isSelected = () => state.get("buffer") === place.buffer && state.get("bytes") === place.bytes;
    return { buffer, tensor, isSelected, attributes: item(`match ${at}`, () => state.change(place)) };
  };
  if (!matches.length) return legendLine("No tensor has that in its name.");
  return drawGrid({ id: "maps", columns, rows: matches.map(row), rowsAtFirst: MATCHES_LISTED });
}

views.maps = ({ buffers }, width) => {
  const words = wordsOf(state.get("tensor"));
  const isFound = (tensor) => words.every((word) => tensor[2].toLowerCase().includes(word));
  const asked = buffers.find(({ number }) => String(number) === state.get("buffer"));
  const buffer = asked ?? buffers.find(({ tensors }) => words.length && tensors.some(isFound)) ?? buffers[0];
  const options = buffers.map(({ number, title }) => [number, title]);
  return [
    html(
      "div",
      { class: "controls" },
      choice("Buffer", options, buffer.number, (number) => state.change({ buffer: number, bytes: null })),
    ),
    drawMap(buffer, width, isFound),
    colourKeys(buffer.keys),
    legendLine("Double-click or Ctrl and the wheel to zoom, and drag to move. From the keyboard: +, − and the arrows."),
    words.length > 0 && drawMatches(buffers, isFound),
  ];
};
