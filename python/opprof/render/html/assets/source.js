// The program's lines. Beside each stand its whole time, and the figures of its ops that are among `records`.
const FILES_OPEN = 2;

const lineName = (listing, line) => `${listing.label}:${line.number}`;

// The wanted lines, with those around them. Null if there is none.
function drawListing(source, listing, records, isWanted, id) {
  const [ops] = page.datasets;
  const wanted = listing.lines.filter((line) => line.time && isWanted(lineName(listing, line)));
  const lines = listing.lines.filter((line) =>
    wanted.some(({ number }) => Math.abs(number - line.number) <= source.context),
  );
  if (!lines.length) return null;
  const columns = source.columns.map((number) => ops.column(number));
  const [figures, names] = [columns.filter((column) => !column.isText), columns.filter((column) => column.isText)];
  const isSelected = selectionTest("line");
  const row = (line, at) => {
    const name = lineName(listing, line);
    const group = records.has(name) && { records: records.get(name) };
    const text = (column) => (group && column.text(group) !== null ? column.signs(group) + column.text(group) : "");
    const kind = classes(at > 0 && lines[at - 1].number < line.number - 1 && "gap", isSelected(name) && "selected");
    return html(
      "tr",
      { class: kind, style: `--share: ${line.share ?? 0}`, ...(line.time && selecting(id, [["line", name]])) },
      html("td", {}, line.time),
      html("td", { class: "share" }, line.time && units.percent(line.share)),
      figures.map((column) => html("td", {}, text(column))),
      html("td", { class: "dim" }, line.number),
      html("td", { class: classes("code", !wanted.includes(line) && "dim") }, line.text),
      names.map((column) => html("td", { class: "text dim", title: text(column) }, html("span", {}, text(column)))),
    );
  };
  const headings = (titles, kind) => titles.map((title) => html("th", { class: kind }, title));
  const titlesOf = (some) => some.map(({ title }) => title);
  const head = html(
    "tr",
    {},
    headings(["Time", "%", ...titlesOf(figures), "Line"]),
    headings(["Code", ...titlesOf(names)], "text"),
  );
  const table = html(
    "table",
    { class: "listing" },
    html("thead", {}, head),
    withArrows(html("tbody", {}, lines.map(row)), DOWN),
  );
  return html("div", { class: "scroll", tabindex: -1 }, table);
}

const byLine = (records, dataset = page.datasets[0]) =>
  dataset.has("line") ? dataset.groups(records, "line") : new Map();

views.source = (source) => {
  const [records, passes] = [byLine(page.datasets[0].filtered), filterTest("line")];
  const listings = source.listings.filter((listing) =>
    listing.lines.some((line) => line.time && passes(lineName(listing, line))),
  );
  const file = (listing, at) => {
    const name = `file.${listing.label}`;
    const isOpen = state.get(name) ? state.get(name) === "open" : at < FILES_OPEN;
    const label = [html("code", {}, listing.path), ` ${listing.percent}% of the time`];
    return [
      button(name, label, () => state.change({ [name]: isOpen ? "closed" : "open" }), {
        class: "file",
        "aria-expanded": String(isOpen),
      }),
      isOpen && drawListing(source, listing, records, passes, "source"),
    ];
  };
  const caveat = listings.length
    ? "Time and % are the whole line's. The other figures follow the filter."
    : "No line passes the filter.";
  return [listings.map(file), page.filter.length > 0 && legendLine(caveat), ignoredTerms(page.datasets[0])];
};
