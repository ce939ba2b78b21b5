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

// Costliest first. Each row adds its own group to `pairs`.
function rowsOf(grouping, records, pairs = []) {
  const dataset = page.datasets[grouping.dataset];
  const [isRow, isRelay, share] = [grouping.isRow, grouping.isRelay, grouping.share].map((part) =>
    dataset.formula(part),
  );
  const hidesRelays = state.get("relays") === "hidden";
  const fields = grouping.keys.map((key) => dataset.nameField(key));
  const row = (records, names) => ({
    records,
    pairs: [...pairs, ...grouping.keys.map((key, at) => [key, names[at]])],
    share: share(records),
    order: grouping.order.map((part) => dataset.formula(part)(records)),
    isSelected: () => !pairs.length && dataset.holdsSelected(records),
  });
  const arranged = (rows) =>
    rows.filter(({ records }) => isRow(records) && !(hidesRelays && isRelay(records))).sort(byOrder);

  if (fields.length === 1 && dataset.dimensions.get(grouping.keys[0]).isTree) {
    const branch = (node) => ({
      ...node,
      ...row(node.records, [node.path]),
      children: arranged(node.children.map(branch)),
    });
    return arranged(treeOf(splitByField(records, fields[0])).root.children.map(branch));
  }
  const namesOf = (record) => fields.map((field) => field[record]);
  const joined = (record) => (fields[0][record] === null ? null : namesOf(record).join("\n"));
  const groups = fields[1] ? splitBy(records, joined) : splitByField(records, fields[0]);
  return arranged([...groups.values()].map((records) => row(records, namesOf(records[0]))));
}

function drawRecords(table, grouping, rows) {
  const dataset = page.datasets[grouping.dataset];
  const isTree = rows.some((row) => row.children?.length);
  const legend = [...(isTree ? ["A row includes those indented under it."] : []), ...grouping.legend];
  return drawGrid({ ...table, rows, columns: grouping.columns.map((number) => dataset.column(number)), legend });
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
