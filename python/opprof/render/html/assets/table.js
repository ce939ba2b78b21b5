// A table of records: those that pass the filter, summed into a row for each group.

// Several datasets may have a grouping of one name. The first that can follow all the terms is taken.
function groupingNamed(groupings, name, terms) {
  const canFollow = (grouping) => terms.every((term) => page.datasets[grouping.dataset].has(term.key));
  const named = groupings.filter((grouping) => grouping.name === name);
  const candidates = named.length ? named : groupings;
  return candidates.find(canFollow) ?? candidates[0];
}

function groupChoice(label, groupings, chosen, stateName, id = "") {
  const names = [...new Set(groupings.map(({ name }) => name))];
  const choose = (name) => state.change({ [stateName]: name });
  return (
    names.length > 1 &&
    choice(
      label,
      names.map((name) => [name, name]),
      chosen.name,
      choose,
      id,
    )
  );
}

// A row's `pairs` are `within` and its own group.
function rowsOf(grouping, records, within = []) {
  const dataset = page.datasets[grouping.dataset];
  const formulas = [grouping.isRow, grouping.isRelay, grouping.share, grouping.rank, grouping.tieRank];
  const [isRow, isRelay, share, rank, tieRank] = formulas.map((part) => dataset.formula(part));
  const hidesRelays = state.get("relays") === "hidden";
  const fields = grouping.keys.map((key) => dataset.nameField(key));
  const namesOf = (record) => fields.map((field) => field[record]);

  // Of thousands of rows few are shown, so nothing is worked out until it is needed.
  class Row {
    constructor(records) {
      this.records = records;
    }
    get rank() {
      return (this.knownRank ??= rank(this.records));
    }
    get tieRank() {
      return tieRank(this.records);
    }
    get share() {
      return share(this.records);
    }
    get pairs() {
      const names = this.children ? [this.path] : namesOf(this.records[0]);
      return [...within, ...grouping.keys.map((key, at) => [key, names[at]])];
    }
    isSelected() {
      return !within.length && dataset.holdsSelected(this.records);
    }
  }
  const isShown = ({ records }) => isRow(records) && !(hidesRelays && isRelay(records));
  const branch = (node) =>
    Object.assign(new Row(node.records), node, { children: node.children.map(branch).filter(isShown) });
  const joined = (record) => (fields[0][record] === null ? null : namesOf(record).join("\n"));

  return cached(records, grouping, `${hidesRelays} ${within}`, () => {
    const [key, otherKey] = grouping.keys;
    const groups = otherKey ? splitBy(records, joined) : dataset.groups(records, key);
    const isTree = !otherKey && dataset.dimensions.get(key).isTree;
    const rows = isTree ? treeOf(groups).root.children.map(branch) : [...groups.values()].map((part) => new Row(part));
    return rows.filter(isShown);
  });
}

function drawRecords(table, grouping, rows) {
  const dataset = page.datasets[grouping.dataset];
  const isTree = rows.some((row) => row.children?.length);
  const legend = [...(isTree ? ["A row includes those indented under it."] : []), ...grouping.legend];
  const columns = grouping.columns.map((number) => dataset.column(number));
  return drawGrid({ ...table, rows, columns: columns.filter((column) => isTree || !column.isOfOwn), legend });
}

// Such as a phase. It sets the page's filter.
function partChoice(key) {
  const options = [[null, "all"], ...[...page.datasets[0].names(key)].map((name) => [name, name])];
  const label = key[0].toUpperCase() + key.slice(1);
  return choice(label, options, state.values.get(`only.${key}`), (name) => state.change({ [`only.${key}`]: name }));
}

views.table = (table) => {
  const grouping = groupingNamed(table.groupings, state.get("by"), page.filter);
  const dataset = page.datasets[grouping.dataset];
  const hideRelays = (isHidden) => state.change({ relays: isHidden ? "hidden" : null });
  return [
    html(
      "div",
      { class: "controls" },
      groupChoice("Group by", table.groupings, grouping, "by"),
      table.parts?.map(partChoice),
      table.hasRelays && checkbox("Hide relays", state.get("relays") === "hidden", hideRelays),
    ),
    drawRecords(table, grouping, rowsOf(grouping, dataset.filtered)),
    ignoredTerms(dataset),
  ];
};
