// The selection, in a panel at the foot of the window: its rows, its source and its facts.
const inspector = document.getElementById("inspector");
const LINES_IN_PANEL = 3;
// Finds what was chosen from the keyboard, to give the focus back to.
let findOpener = null;

// The attributes of anything that selects the records in these groups. Choosing it again lets go of them.
function selecting(id, pairs, changes = {}) {
  const click = ({ currentTarget, detail }) => {
    const isSame = String(state.pairs("pick")) === String(pairs);
    currentTarget.focus({ preventScroll: true });
    const [findItem, isInside] = [focusFinder(), inspector.contains(currentTarget)];
    if (!isInside) findOpener = findItem;
    state.change({ ...state.replacing("pick", isSame && !isInside ? [] : pairs), split: null, ...changes });
    if (!isInside) focusInView(findItem());
    hideTip();
    // A key makes a click with no count.
    if (!inspector.hidden && (isInside || !detail)) inspector.focus();
  };
  return item(`${id} ${JSON.stringify(pairs)}`, click);
}

function closeInspector() {
  const hadFocus = inspector.contains(document.activeElement);
  state.change({ ...state.replacing("pick", []), split: null });
  if (hadFocus) focusInView(findOpener?.());
}

function drawFacts(records, isOneOp) {
  const [ops] = page.datasets;
  const { opFacts, groupFacts, spread } = page.inspector;
  const facts = (isOneOp ? opFacts : groupFacts)
    .map((number) => ops.column(number))
    .filter((fact) => fact.text({ records }) !== null);
  const entry = (fact) => [html("dt", {}, fact.title), html("dd", {}, fact.text({ records }))];
  return [
    html("dl", { class: "facts" }, facts.map(entry)),
    legendLine(meaningsOf(facts).join(" ")),
    isOneOp && drawSpread(ops.formula(spread)(records)),
  ];
}

// One op is split by line, and anything else by op, until the user says otherwise.
function drawSelectedRows(table, isOneOp) {
  const groupings = table.groupings.filter((grouping) => page.datasets[grouping.dataset].selected.length);
  if (!groupings.length) return null;
  const usual = isOneOp && page.datasets[0].has("line") && !state.get("pick.line") ? "line" : "";
  const grouping = groupingNamed(groupings, state.get("split") || usual, [...page.filter, ...page.selection]);
  const rows = rowsOf(grouping, page.datasets[grouping.dataset].selected, state.pairs("pick"));
  return [
    html(
      "div",
      { class: "controls" },
      html("h3", {}, table.title),
      groupChoice("split by", groupings, grouping, "split", table.id),
    ),
    drawRecords({ ...table, id: `selected-${table.id}`, rowsAtFirst: 6 }, grouping, rows),
  ];
}

// The lines may be known from other records than ops, such as kernels or allocations.
function drawSelectedSource() {
  const source = page.sections.find(({ view }) => view === "source");
  const dataset = page.datasets.find(({ selected }) => selected.length);
  const [lines, figures] = [byLine(dataset?.selected ?? [], dataset), byLine(page.datasets[0].selected)];
  const timeOf = (name) => page.timeOf(figures.get(name) ?? []);
  const costliest = firstBy([...lines.keys()], (a, b) => timeOf(b) - timeOf(a), LINES_IN_PANEL);
  const wanted = new Set([state.get("pick.line"), ...costliest]);
  const file = (listing) => {
    const table = drawListing(
      { ...source, context: 2 },
      listing,
      figures,
      (name) => wanted.has(name),
      "selected source",
    );
    return table && [html("h3", {}, html("code", {}, listing.path)), table];
  };
  const files = contentOf(source?.listings.map(file));
  const more =
    lines.size > LINES_IN_PANEL &&
    `These are ${LINES_IN_PANEL} of its ${units.count(lines.size)} lines. Split it by line for the rest.`;
  return (
    files.length > 0 && [files, legendLine("Time and % are the whole line's, and not only the selection's. ", more)]
  );
}

function drawInspector() {
  const [ops] = page.datasets;
  const [pairs, records] = [state.pairs("pick"), ops.selected];
  const isOneOp = ops.groups(records, page.rowKey).size === 1;
  const sections = page.sections.filter(({ view }) => view === "table");
  const tables = sections.map((table) => drawSelectedRows(table, isOneOp)).filter(Boolean);
  // The source stands between the ops and their memory, but after the memory if there are no ops, as for a kind.
  const later = records.length ? tables.splice(1) : [];
  if (!tables.length)
    tables.push(legendLine(page.filter.length ? "No op of it passes the filter." : "No op ran here."));
  const card = (key) => {
    const groups = new Map(ops.groups(records, key));
    groups.delete(`(no ${key})`);
    return groups.size > 0 && drawCard(key, groups, () => state.change({ split: key }), pairs);
  };
  const only = () =>
    state.change({ ...state.replacing("pick", []), ...state.replacing("only", [...state.pairs("only"), ...pairs]) });
  return [
    html(
      "div",
      { class: "controls heading" },
      pairs.map((pair) => chip("pick", pair)),
      button("only", "Filter to this", only),
      button("close", "Close", closeInspector, { class: "close" }),
    ),
    html(
      "div",
      { class: "panels", tabindex: -1, "data-scrolls": `inspector ${pairs}` },
      html("div", {}, tables, drawSelectedSource(), later),
      records.length > 0 &&
        html("div", {}, drawFacts(records, isOneOp), ["shape", "stack"].filter((key) => ops.has(key)).map(card)),
    ),
  ];
}

// A group in the filter or the selection. A click takes it out.
function chip(prefix, [key, name]) {
  const label = [html("span", { class: "dim" }, `${key} `), html("b", {}, name), " ×"];
  return button(`${prefix} ${key}`, label, () => state.change({ [`${prefix}.${key}`]: null }), {
    class: "chip",
    title: `Take out: ${key} ${name}`,
  });
}
