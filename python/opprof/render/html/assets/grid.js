// Draws rows under sortable headings. A column has functions of a row: value and text, and perhaps signs and adds.
// A row may have `pairs`, which a click selects, or else `attributes` of its own. In a tree it has `children`.
const ROWS_AT_FIRST = 25;
const ROWS_AT_A_TIME = 500;
const UNKNOWN = "-";
// A line's number says more than the start of its file's name, so that is where it is cut.
const IS_LINE = /:\d+\+?$/;

// In the address, "-Count" is descending and "Count" ascending.
function sortOf(id, columns, defaultTitle) {
  const text = state.get(`sort.${id}`);
  const asked = columns.find(({ title }) => title === text.replace(/^-/, ""));
  const column = asked ?? columns.find(({ title }) => title === defaultTitle);
  return { column, isAscending: Boolean(asked) && !text.startsWith("-") };
}

const isKnown = (value) => value !== null && value !== "";

// Rows with no rank keep their order.
const byRank = (a, b) => b.rank - a.rank || b.tieRank - a.tieRank || 0;

// The first `count` in a stable sort, without sorting the thousands that are not shown.
function firstBy(items, compare, count) {
  const kept = [];
  let last = null;
  items.forEach((item) => {
    if (last && compare(item, last) >= 0) return;
    if (kept.push(item) <= 2 * count) return;
    kept.sort(compare).length = count;
    last = kept.at(-1);
  });
  return kept.sort(compare).slice(0, count);
}

// What is unknown comes last, and ties go by rank.
function sorted(rows, { column, isAscending }, count = Infinity) {
  if (!column) return firstBy(rows, byRank, count);
  const compare = column.isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => (a > b) - (a < b);
  const sign = isAscending ? 1 : -1;
  const byValue = (a, b) => (isKnown(a) && isKnown(b) ? sign * compare(a, b) : isKnown(b) - isKnown(a));
  const keyed = rows.map((row) => ({ row, value: column.value(row) }));
  return firstBy(keyed, (a, b) => byValue(a.value, b.value) || byRank(a.row, b.row), count).map(({ row }) => row);
}

// The first `limit` rows, and how many there are. Of a tree they are the costliest, each under its parent.
function firstRows(rows, sort, limit) {
  if (!rows[0]?.children) return [sorted(rows, sort, limit), rows.length];
  const flat = (nodes, arrange) => arrange(nodes).flatMap((node) => [node, ...flat(node.children, arrange)]);
  const all = flat(rows, (nodes) => nodes);
  const kept = new Set(firstBy(all, (a, b) => byRank(a, b) || a.depth - b.depth, limit));
  const isKept = (node) => kept.has(node);
  return [flat(rows, (nodes) => sorted(nodes.filter(isKept), sort)), all.length];
}

function drawGrid({ id, columns, rows, sort: defaultSort, rowsAtFirst, signs = [], legend = [], tones = {} }) {
  const sort = sortOf(id, columns, defaultSort);
  const limit = Math.max(parseInt(state.get(`rows.${id}`)) || 0, rowsAtFirst ?? ROWS_AT_FIRST);
  const [shownRows, count] = firstRows(rows, sort, limit);
  if (!count) return page.isFiltered && legendLine("No row passes the filter.");
  const tells = (column) => (row) => isKnown(column.value(row)) && (!column.adds || column.adds(row));
  const shown = columns.filter((column, at) => !at || column === sort.column || shownRows.some(tells(column)));
  const usedSigns = new Set();

  const header = (column) => {
    const isSorted = column === sort.column;
    const isAscending = isSorted ? !sort.isAscending : column.isText;
    const click = () => state.change({ [`sort.${id}`]: (isAscending ? "" : "-") + column.title });
    const order = isSorted && (sort.isAscending ? "ascending" : "descending");
    const attributes = {
      scope: "col",
      class: column.isText && "text",
      "aria-sort": order,
      title: column.meaning || null,
    };
    return html("th", attributes, html("button", item(`${id} ${column.title}`, click), column.title));
  };
  const cell = (row, column, at) => {
    const known = at === 0 && row.children ? row.step : column.text(row);
    const marks = (known !== null && column.signs?.(row)) || "";
    for (const sign of known === null && !column.isText ? UNKNOWN : marks) usedSigns.add(sign);
    if (!column.isText) return html("td", { class: column.title === "%" && "share" }, marks + (known ?? UNKNOWN));
    const text = (known ?? UNKNOWN) + marks;
    const kind = classes(
      "text",
      column.title === "Code" && "code",
      known === "" && "marks",
      Object.hasOwn(tones, text) && tones[text],
    );
    return html(
      "td",
      { class: kind, title: at === 0 ? (row.path ?? text) : text },
      html("span", { class: IS_LINE.test(text) && "end" }, html("bdi", {}, text)),
    );
  };
  const line = (row) => {
    const style = `--share: ${row.share ?? 0}; --depth: ${row.depth ?? 0}`;
    const attributes = { class: classes("row", row.isSelected() && "selected"), style };
    const choosing = row.pairs ? selecting(id, row.pairs) : row.attributes;
    return html(
      "tr",
      { ...attributes, ...choosing },
      shown.map((column, at) => cell(row, column, at)),
    );
  };

  const head = withArrows(html("thead", {}, html("tr", {}, shown.map(header))));
  const body = withArrows(html("tbody", {}, shownRows.map(line)), DOWN);
  const rest = count - shownRows.length;
  const showMore = () => state.change({ [`rows.${id}`]: limit + ROWS_AT_A_TIME });
  const more = rest > ROWS_AT_A_TIME ? `Show ${ROWS_AT_A_TIME} more` : "Show all";
  return [
    html("div", { class: "scroll", tabindex: -1, "data-scrolls": id }, html("table", { class: "grid" }, head, body)),
    rest > 0 &&
      html(
        "div",
        { class: "controls" },
        button(`${id} more`, more, showMore),
        html("span", { class: "dim" }, `${units.count(shownRows.length)} of ${counted(count, "row")}`),
      ),
    legendLine(
      signs
        .filter(([sign]) => usedSigns.has(sign))
        .map(([sign, meaning]) => html("span", { class: "sign" }, html("b", {}, sign), meaning)),
    ),
    legendLine([...meaningsOf(shown), ...legend].join(" ")),
  ];
}

function meaningsOf(columns) {
  return [...splitBy(columns, (column) => column.meaning || null)].map(
    ([meaning, alike]) => `${alike.map(({ title }) => title).join(", ")} ${alike[1] ? "are" : "is"} ${meaning}.`,
  );
}
