// Text only ever enters the page as text nodes and attribute values.
const widgets = {};

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child || child === 0));
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function showTip(text, x, y) {
  const tip = document.getElementById("tip");
  tip.hidden = false;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + 18 + tip.offsetHeight > innerHeight ? y - tip.offsetHeight - 8 : y + 18}px`;
}

function hideTip() {
  document.getElementById("tip").hidden = true;
}

// Listeners that show a text under the pointer, and beside the keyboard's focus.
function tipped(text) {
  const beside = (event) => {
    const box = event.target.getBoundingClientRect();
    showTip(text, box.left, box.bottom - 14);
  };
  const pointermove = (event) => showTip(text, event.clientX, event.clientY);
  return { pointermove, pointerleave: hideTip, focus: beside, blur: hideTip, "aria-label": text };
}

function colourKeys(names) {
  const key = (name, index) => html("span", {}, html("i", { style: `background: var(--c${index})` }), name);
  return html("div", { class: "keys" }, names.map(key));
}

// For axes and positions. The profile's own figures come as text.
function scaled(value, unit, prefixes = ["", "k", "M", "G", "T", "P"]) {
  let step = 0;
  for (; value >= 999.5 && step < prefixes.length - 1; step++) value /= 1000;
  return `${Number(value.toPrecision(3))} ${prefixes[step]}${unit}`;
}

const duration = (ns) => scaled(ns, "s", ["n", "µ", "m", ""]);
const size = (bytes) => scaled(bytes, "B");

// At once for a part that is not packed, so that a small page is whole as soon as it has loaded.
function whenUnpacked(part, use) {
  if (!part.packed) return use(part);
  if (!part.unpacking) {
    const binary = atob(part.packed);
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
    part.unpacking = new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }
  part.unpacking.then(use);
}
