// Text only ever enters the page as text nodes and attribute values.

// Each takes its section's data and the width in pixels, and gives what to show in the present state.
const views = {};

const contentOf = (children) => [children].flat(Infinity).filter((child) => child || child === 0);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== undefined && value !== null && value !== false) node.setAttribute(name, value);
  }
  for (const child of contentOf(children)) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const classes = (...names) => names.filter(Boolean).join(" ") || null;
const legendLine = (...children) => html("p", { class: "legend" }, children);

// `key` finds a control again after it is drawn anew.
const button = (key, label, click, attributes = {}) => html("button", { "data-key": key, click, ...attributes }, label);

// `options` are [value, label] pairs.
function choice(label, options, chosen, choose, id = "") {
  const option = ([value, text]) => html("option", { selected: value === chosen }, text);
  const change = (event) => choose(options[event.target.selectedIndex][0]);
  return html(
    "label",
    {},
    `${label} `,
    html("select", { "data-key": id + label, "aria-label": label, change }, options.map(option)),
  );
}

function checkbox(label, isChecked, toggle) {
  const change = (event) => toggle(event.target.checked);
  return html(
    "label",
    {},
    html("input", { type: "checkbox", "data-key": label, checked: isChecked, change }),
    ` ${label}`,
  );
}

function colourKeys(names) {
  const key = (name, index) => html("span", {}, html("i", { style: `background: var(--c${index})` }), name);
  return html("div", { class: "keys" }, names.map(key));
}

const tip = document.getElementById("tip");

function showTip(text, x, y) {
  tip.hidden = false;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + 18 + tip.offsetHeight > innerHeight ? y - tip.offsetHeight - 8 : y + 18}px`;
}

function hideTip() {
  tip.hidden = true;
}

// Listeners that show a text under the pointer, and beside the keyboard's focus.
function tipped(text) {
  const focus = ({ target }) => {
    const box = target.getBoundingClientRect();
    showTip(text, box.left, box.bottom - 14);
  };
  const pointermove = (event) => showTip(text, event.clientX, event.clientY);
  return { pointermove, pointerleave: hideTip, focus, blur: hideTip, "aria-label": text };
}
