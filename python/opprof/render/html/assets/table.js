// A table to sort, filter and regroup.
const ROWS_AT_FIRST = 25;
const ROWS_AT_A_TIME = 500;
const PREFIXES = { n: 1e-9, µ: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18 };
const collator = new Intl.Collator("en", { numeric: true });

// The number that a cell such as "~1.5 ms", "L2 45%" or "12x" shows, or null.
function numberIn(cell) {
  if (cell === "new") return Infinity;
  const found = /(?<![\w.])(-?[\d,.]+(?:e[+-]?\d+)?)(x| [nµmkMGTPE](?=s|B|op))?/.exec(cell);
  if (!found) return null;
  const number = Number(found[1].replaceAll(",", ""));
  if (found[2] === "x") return (number - 1) * 100;
  const value = number * (found[2] ? PREFIXES[found[2][1]] : 1);
  return cell === "<0.1" ? value / 2 : value;
}

class Table {
  // A grouping is {by, table, details}, and `first` is the first one's table.
  constructor(root, groupings, first) {
    Object.assign(this, { groupings, grouping: groupings[0], table: first, limit: first.rowsAtFirst ?? ROWS_AT_FIRST, opened: new Set() });
    this.sort = { title: this.table.sorted, isAscending: false, isAsGiven: true };
    this.filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", input: () => this.draw() });
    this.relays = html("input", { type: "checkbox", change: () => this.draw() });
    this.count = html("span", { class: "dim", role: "status" });
    this.grid = html("table");
    this.more = html("button", { click: () => this.showMore() });
    this.legend = html("div");
    const options = groupings.map(({ by }) => html("option", {}, by));
    const grouping = html("select", { change: (event) => this.regroup(event.target.selectedIndex) }, options);
    root.append(
      html("div", { class: "controls" }, groupings.length > 1 && html("label", {}, "Group by ", grouping), this.filter,
        first.relays?.length > 0 && html("label", {}, this.relays, " Hide relays"), this.count),
      html("div", { class: "scroll" }, this.grid),
      html("div", { class: "controls" }, this.more),
      this.legend,
    );
    this.draw();
  }

  regroup(index) {
    const grouping = (this.wanted = this.groupings[index]);
    whenUnpacked(grouping.table, (table) => {
      if (grouping !== this.wanted) return;
      Object.assign(this, { grouping, table, limit: ROWS_AT_FIRST, opened: new Set() });
      this.draw();
    });
  }

  showMore() {
    this.limit += ROWS_AT_A_TIME;
    this.draw();
  }

  sortBy({ title, isText }) {
    this.sort = { title, isAscending: title === this.sort.title ? !this.sort.isAscending : isText };
    this.draw();
    this.grid.querySelector("th[aria-sort] button").focus();
  }

  // The rows that hold every word of the filter, in order. What is unknown comes last.
  chosenRows() {
    const { columns, fullNames } = this.table;
    const texts = columns.filter((column) => column.isText && column.title !== "Marks");
    const textOf = (row) => `${texts.map((column) => column.cells[row]).join(" ")} ${fullNames?.[row] ?? ""}`;
    const words = this.filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const hidden = new Set(this.relays.checked ? this.table.relays : []);
    const all = [...(columns[0]?.cells.keys() ?? [])].filter((row) => !hidden.has(row));
    const rows = all.filter((row) => words.every((word) => textOf(row).toLowerCase().includes(word)));
    const column = columns.find(({ title }) => title === this.sort.title);
    if (!column || this.sort.isAsGiven) return rows;
    const keys = column.cells.map(column.isText ? (cell) => cell || null : numberIn);
    const compare = column.isText ? collator.compare : (left, right) => (left > right) - (left < right);
    const sign = this.sort.isAscending ? 1 : -1;
    const known = rows.filter((row) => keys[row] !== null).sort((a, b) => sign * compare(keys[a], keys[b]));
    return [...known, ...rows.filter((row) => keys[row] === null)];
  }

  draw() {
    const { columns, shares, marks = [], legend } = this.table;
    const rows = this.chosenRows();
    const total = columns[0]?.cells.length ?? 0;
    const isFiltered = rows.length < total;
    const share = shares && isFiltered ? rows.reduce((sum, row) => sum + shares[row], 0) : null;
    this.count.textContent =
      `${isFiltered ? `${rows.length.toLocaleString("en")} of ` : ""}${total.toLocaleString("en")} row${total === 1 ? "" : "s"}` +
      (share === null ? "" : `, with ${share > 0 && share < 0.0005 ? "<0.1" : (share * 100).toFixed(1)}% of the time`);
    this.grid.replaceChildren(
      html("thead", {}, html("tr", {}, columns.map((column) => this.header(column)))),
      html("tbody", {}, rows.slice(0, this.limit).map((row) => this.row(row))),
    );
    this.more.hidden = rows.length <= this.limit;
    this.more.textContent = `Show ${Math.min(ROWS_AT_A_TIME, rows.length - this.limit)} more`;
    this.legend.replaceChildren(
      ...marks.map(([mark, meaning]) => html("p", { class: "legend" }, html("b", {}, mark), meaning)),
      html("p", { class: "legend" }, legend.join(" ")),
    );
  }

  header(column) {
    const order = column.title === this.sort.title && (this.sort.isAscending ? "ascending" : "descending");
    const button = html("button", { click: () => this.sortBy(column) }, column.title);
    return html("th", { scope: "col", class: column.isText && "text", "aria-sort": order }, button);
  }

  row(row) {
    const { columns, fullNames, shares } = this.table;
    const { details } = this.grouping;
    const cells = columns.map((column) => this.cell(column, row));
    const line = html("tr", { class: "row", style: shares && `--share: ${shares[row]}` }, cells);
    if (!details) return line;

    const button = html("button", { "aria-expanded": String(this.opened.has(row)) }, cells[0].textContent);
    const panel = () => {
      const cell = html("td", { colspan: cells.length });
      whenUnpacked(details, (all) => cell.append(drawDetails(fullNames[row], all[row])));
      return html("tr", { class: "details" }, cell);
    };
    cells[0].replaceChildren(button);
    line.classList.add("opens");
    line.addEventListener("click", () => {
      const wasOpen = this.opened.delete(row);
      if (wasOpen) line.nextSibling.remove();
      else line.after(panel());
      if (!wasOpen) this.opened.add(row);
      button.setAttribute("aria-expanded", String(!wasOpen));
    });
    return this.opened.has(row) ? [line, panel()] : line;
  }

  cell({ title, isText, cells }, row) {
    const { paths, shares, tones = {} } = this.table;
    const text = cells[row];
    if (!isText) return html("td", { class: title === "%" && shares ? "share" : false }, text);
    const tone = Object.hasOwn(tones, text) ? tones[text] : "";
    let shown = paths.includes(title) ? text.replace(/^.*\//, "") : text;
    if (title === "LibraryLine") shown = text.replace(/\/.*\//, "/…/");
    return html("td", { class: `text ${title === "Marks" ? "marks" : tone}`, title: text }, shown);
  }
}

widgets.tables = (root, groupings) => whenUnpacked(groupings[0].table, (first) => new Table(root, groupings, first));
