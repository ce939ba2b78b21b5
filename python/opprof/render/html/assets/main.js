// Reads the page's data, and draws every view whenever the state or the window changes.

// The data, and the terms of the present filter and selection.
const page = {};
const isDark = matchMedia("(prefers-color-scheme: dark)");
const bar = document.getElementById("bar");

function drawStatus() {
  const [ops] = page.datasets;
  if (!page.filter.length) return [];
  const [words, ns] = [page.filter.slice(state.pairs("only").length), page.timeOf(ops.filtered)];
  const clear = () => state.change({ filter: null, ...state.replacing("only", []) });
  const amount = `${units.duration(ns)}, ${units.percent(ns / page.totalNs || 0)}% of the time in ops`;
  const isOfOps = page.filter.every((term) => ops.has(term.key));
  return [
    state.pairs("only").map((pair) => chip("only", pair)),
    html(
      "span",
      { role: "status" },
      [words.map((term) => term.text).join(", "), isOfOps && amount].filter(Boolean).join(": "),
    ),
    button("clear", "Clear", clear),
  ];
}

// Keeps how far its tables are scrolled.
function redraw(root, content) {
  const scrollers = () => [...root.querySelectorAll("[data-scrolls]")];
  const offsets = new Map(scrollers().map((box) => [box.dataset.scrolls, [box.scrollLeft, box.scrollTop]]));
  root.replaceChildren(...contentOf(content));
  return () =>
    scrollers().forEach(
      (box) => offsets.get(box.dataset.scrolls)?.some(Boolean) && box.scrollTo(...offsets.get(box.dataset.scrolls)),
    );
}

function readTerms() {
  const termsOf = (prefix) => (page.datasets.length ? state.pairs(prefix).map(groupTerm) : []);
  const filterText = JSON.stringify([state.get("filter"), state.pairs("only")]);
  if (filterText !== page.filterText) page.filter = [...termsOf("only"), ...wordTerms(state.get("filter"))];
  page.filterText = filterText;
  page.isFiltered = state.get("filter").trim() !== "" || state.pairs("only").length > 0;
  page.selection = termsOf("pick");
  for (const dataset of page.datasets) dataset.narrow(page.filter, page.selection);
}

// A section has no need to be drawn again for another table's sort or length.
function isStale(section, width) {
  const matters = ([name]) => (/^(sort|rows)\./.test(name) ? name.endsWith(`.${section.id}`) : name !== "at");
  const [before, now] = [
    section.drawnFor,
    JSON.stringify([width, isDark.matches, [...state.values].filter(matters).sort()]),
  ];
  section.drawnFor = now;
  return now !== before;
}

function draw() {
  readTerms();

  // The section that the user is at stays where it is, though those above it grow or shrink.
  const findFocus = focusFinder();
  const isBelowBar = (part) => part.getBoundingClientRect().bottom > bar.offsetHeight + 40;
  const anchor =
    document.activeElement?.closest("section") ?? [...document.querySelectorAll("main > *")].find(isBelowBar);
  const anchorTop = scrollY > 0 ? anchor?.getBoundingClientRect().top : undefined;
  const width = document.querySelector("header").clientWidth;

  hideTip();
  for (const box of document.querySelectorAll("input[data-state]")) box.value = state.get(box.dataset.state);
  inspector.hidden = !page.selection.length;
  const restorers = [
    redraw(document.getElementById("status"), drawStatus()),
    redraw(inspector, !inspector.hidden && drawInspector()),
    ...page.sections
      .filter((section) => isStale(section, width))
      .map((section) => redraw(section.root, views[section.view](section, width))),
  ];
  restorers.forEach((restore) => restore());
  document.documentElement.style.scrollPaddingTop = `${bar.offsetHeight + 8}px`;
  document.documentElement.classList.toggle("inspecting", !inspector.hidden);
  if (anchorTop !== undefined) scrollBy(0, anchor.getBoundingClientRect().top - anchorTop);
  findFocus()?.focus({ preventScroll: true });
}

function goTo(id) {
  const section = page.sections.find((section) => section.id === id)?.root.parentElement;
  section?.scrollIntoView();
  section?.focus({ preventScroll: true });
}

function listen() {
  for (const box of document.querySelectorAll("input[data-state]")) {
    box.addEventListener("input", () => state.change({ [box.dataset.state]: box.value || null }, box.dataset.state));
  }
  // A plain link would replace the state in the address.
  for (const link of bar.querySelectorAll("a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      state.change({ at: link.dataset.section }, "at");
      goTo(link.dataset.section);
    });
  }
  addEventListener("popstate", () => {
    state.read(page.start);
    draw();
  });
  addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    if (!tip.hidden) hideTip();
    else if (!inspector.hidden) closeInspector();
  });
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && draw());
  isDark.addEventListener("change", draw);
}

function begin(data) {
  Object.assign(page, data, { datasets: data.datasets.map((dataset) => new Dataset(dataset)) });
  for (const section of page.sections) section.root = document.getElementById(section.id).querySelector("[data-view]");
  if (page.datasets.length) {
    const time = page.datasets[0].formula(data.time);
    page.timeOf = (records) => time(records) ?? 0;
    page.totalNs = page.timeOf(page.datasets[0].all);
  }
  state.read(page.start);
  listen();
  draw();
  goTo(state.get("at"));
}

function unpacked(text) {
  // Browsers from before 2025 lack the quick way.
  const bytes = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

// At once if the data is not packed, so that a small page is whole as soon as it has loaded.
const stored = JSON.parse(document.getElementById("data").textContent);
if (stored.packed) unpacked(stored.packed).then(begin);
else begin(stored);
