// Records of one kind, such as ops or allocations, and those of them that the filter and the selection hold.
// A term is {key, names}: it holds the records whose name in the dimension `key` is one of `names`.
class Dataset {
  constructor({ count, fields, dimensions, columns }) {
    this.all = [...Array(count).keys()];
    this.fields = fields;
    this.decoded = remembered(({ values, codes }) => this.all.map((record) => values[codes?.[record] ?? 0]));
    this.compiled = remembered((formula) => compiled(formula, this));
    this.columnSpecs = columns;
    this.dimensions = new Map(dimensions.map((dimension) => [dimension.key, dimension]));
    this.namesOf = remembered(({ field, isTree, otherNames }) => {
      const names = [...new Set([...this.field(field), ...otherNames])].filter((name) => name !== null);
      return new Set(isTree ? names.flatMap(pathsTo) : names);
    });
  }

  field(number) {
    return Array.isArray(this.fields[number]) ? this.fields[number] : this.decoded(this.fields[number]);
  }

  formula(formula) {
    return Array.isArray(formula) ? this.compiled(formula) : () => formula;
  }

  has(key) {
    return this.dimensions.has(key);
  }

  names(key) {
    return this.has(key) ? this.namesOf(this.dimensions.get(key)) : new Set();
  }

  nameField(key) {
    return this.field(this.dimensions.get(key).field);
  }

  groups(records, key) {
    return cached(records, this, key, () => splitByField(records, this.nameField(key)));
  }

  // A column as the grid takes it. A row has its `records`.
  column(number) {
    const spec = this.columnSpecs[number];
    const part = (name) => {
      const formula = this.formula(spec[name]);
      return [name, (row) => formula(row.records)];
    };
    return { ...spec, ...Object.fromEntries(["value", "text", "signs", "adds"].map(part)) };
  }

  // A term of a dimension that these records lack holds them all.
  within(records, terms) {
    for (const { key, names } of terms.filter((term) => this.has(term.key))) {
      const field = this.nameField(key);
      records = records.filter((record) => names.has(field[record]));
    }
    return records;
  }

  narrow(filter, selection) {
    if (filter !== this.filter) Object.assign(this, { filter, filtered: this.within(this.all, filter) });
    const isSelectable = selection.length > 0 && selection.every((term) => this.has(term.key));
    this.selected = isSelectable ? this.within(this.filtered, selection) : [];
    this.isSelected = new Set(this.selected);
  }

  holdsSelected(records) {
    return this.selected.length > 0 && records.some((record) => this.isSelected.has(record));
  }
}

// What an `owner` made of a list of records lasts as long as the list, which a new filter replaces.
const cacheOf = remembered(() => remembered(() => new Map()));

function cached(records, owner, key, compute) {
  const results = cacheOf(records)(owner);
  if (!results.has(key)) results.set(key, compute());
  return results.get(key);
}

// "a/b/c" gives "a", "a/b" and "a/b/c".
const pathsTo = (path) => path.split("/").map((_, depth, steps) => steps.slice(0, depth + 1).join("/"));

// Groups whose names are paths, as a tree. A node's `records` include its children's, and its `own` do not.
function treeOf(groups) {
  const nodeAt = (path, depth) => ({ path, depth, step: path.split("/").at(-1), records: [], own: [], children: [] });
  const root = nodeAt("", -1);
  const nodes = new Map();
  for (const [name, records] of groups) {
    let node = root;
    for (const path of pathsTo(name)) {
      if (!nodes.has(path)) node.children.push(nodes.set(path, nodeAt(path, node.depth + 1)).get(path));
      node = nodes.get(path);
      for (const record of records) node.records.push(record);
    }
    node.own = records;
  }
  return { root, nodes };
}
