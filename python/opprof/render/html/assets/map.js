// A buffer's tensors by offset. Those that share bytes are in separate lanes. A bar is [offset, size, name, colour].
class BufferMap {
  static AXIS_PX = 22;
  static LEAST_SPAN_BYTES = 64;

  constructor(root, buffers) {
    this.canvas = html("canvas", {
      tabindex: 0,
      role: "img",
      "aria-label": "Map of the buffer. Plus and minus zoom, and the arrows move.",
      wheel: (event) => this.onWheel(event),
      pointermove: (event) => this.onMove(event),
      pointerleave: hideTip,
      dblclick: (event) => this.zoom(0.25, this.fractionAt(event)),
      keydown: (event) => this.onKey(event),
    });
    this.keys = html("div");
    this.range = html("span", { class: "dim", role: "status" });
    const options = buffers.map((buffer) => html("option", {}, buffer.title));
    const button = (name, click) => html("button", { click }, name);
    root.append(
      html(
        "div",
        { class: "controls" },
        html("select", { "aria-label": "Buffer", change: (event) => this.show(buffers[event.target.selectedIndex]) }, options),
        button("Zoom in", () => this.zoom(0.5)),
        button("Zoom out", () => this.zoom(2)),
        button("Whole", () => this.show(this.buffer)),
        this.range,
      ),
      this.canvas,
      this.keys,
      html("p", { class: "legend" }, "Double-click or Ctrl and the wheel to zoom, and drag to move. From the keyboard: +, − and the arrows."),
    );
    this.show(buffers[0]);
    new ResizeObserver(() => this.draw()).observe(root);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  show(buffer) {
    Object.assign(this, { buffer, from: 0, span: buffer.size, lanePx: buffer.lanes.length > 16 ? 15 : 28 });
    this.keys.replaceChildren(colourKeys(buffer.kinds));
    this.draw();
  }

  moveTo(from, span) {
    this.span = span;
    this.from = Math.max(0, Math.min(from, this.buffer.size - span));
    this.draw();
  }

  // The byte at `fraction` of the width stays where it is.
  zoom(factor, fraction = 0.5) {
    const span = Math.min(this.buffer.size, Math.max(BufferMap.LEAST_SPAN_BYTES, this.span * factor));
    this.moveTo(this.from + (this.span - span) * fraction, span);
  }

  fractionAt(event) {
    return event.offsetX / this.canvas.clientWidth;
  }

  onWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(event.deltaY < 0 ? 0.8 : 1.25, this.fractionAt(event));
  }

  onKey(event) {
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    const step = { ArrowLeft: -0.2, ArrowRight: 0.2 }[event.key];
    if (factor) this.zoom(factor);
    if (step) this.moveTo(this.from + step * this.span, this.span);
    if (factor || step) event.preventDefault();
  }

  onMove(event) {
    const pixelBytes = this.span / this.canvas.clientWidth;
    if (event.buttons) this.moveTo(this.from - event.movementX * pixelBytes, this.span);
    const at = this.from + event.offsetX * pixelBytes;
    const lane = this.buffer.lanes[Math.floor((event.offsetY - BufferMap.AXIS_PX) / this.lanePx)] ?? [];
    const within = (slack) => lane.find(([offset, bytes]) => at >= offset - slack && at < offset + bytes + slack);
    const bar = within(0) ?? within(pixelBytes);
    if (!bar) return hideTip();
    const [offset, bytes] = bar.slice(0, 2).map((number) => number.toLocaleString("en"));
    showTip(`${bar[2]}\n${size(bar[1])} (${bytes} bytes) at offset ${offset}`, event.clientX, event.clientY);
  }

  draw() {
    const { canvas, buffer, from, span, lanePx } = this;
    const [width, height] = [canvas.clientWidth, BufferMap.AXIS_PX + Math.max(1, buffer.lanes.length) * lanePx + 4];
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    const style = getComputedStyle(canvas);
    const colours = [...Array(10).keys()].map((index) => style.getPropertyValue(`--c${index}`));
    const x = (bytes) => ((bytes - from) / span) * width;
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle", fillStyle: style.getPropertyValue("--dim") });
    const step = ticksOf({ most: span })[1];
    for (let tick = Math.ceil(from / step) * step; tick < from + span; tick += step) {
      pen.fillRect(x(tick), 4, 1, 14);
      pen.fillText(step * 100 >= tick ? size(tick) : tick.toLocaleString("en"), x(tick) + 4, 11);
    }
    buffer.lanes.forEach((lane, index) => {
      const top = BufferMap.AXIS_PX + index * lanePx;
      for (const [offset, bytes, name, colour] of lane) {
        const [left, right] = [Math.max(0, x(offset)), Math.min(width, x(offset + bytes))];
        if (right <= left) continue;
        pen.fillStyle = colours[colour];
        pen.fillRect(left, top, right - left > 3 ? right - left - 1 : Math.max(0.5, right - left), lanePx - 2);
        if (right - left < 24 || pen.measureText(name).width > right - left - 8) continue;
        pen.fillStyle = "#000";
        pen.fillText(name, left + 4, top + lanePx / 2 - 0.5);
      }
    });
    this.range.textContent = `${size(span)} from offset ${Math.round(from).toLocaleString("en")}`;
  }
}

widgets.maps = (root, buffers) => new BufferMap(root, buffers);
