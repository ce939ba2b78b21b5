// Records of one kind, such as ops or allocations, and those of them that the filter and the selection hold.
// A term is {key, names}: it holds the records whose name in the dimension `key` is one of `names`.
class Dataset {
  constructor({ count, fields, dimensions, columns }) {
    this.all = Array(count)
      .fill()
      .map((_, record) => record);
    this.fields = fields;
    this.compiled = remembered((formula) => compiled(formula, this));
    this.columnSpecs = columns;
    this.dimensions = new Map(dimensions.map((dimension) => [dimension.key, dimension]));
    this.namesOf = remembered(({ field, isTree, otherNames }) => {
      const names = [...new Set([...this.field(field), ...otherNames])].filter((name) => name !== null);
      return new Set(isTree ? names.flatMap(pathsTo) : names);
    });
  }

  // Each record's value. A field is JSON text until it is first needed.
  field(number) {
    if (typeof this.fields[number] === "string") {
      const stored = JSON.parse(this.fields[number]);
      const decoded = ({ values, codes }) =>
        codes?.map((code) => values[code]) ?? Array(this.all.length).fill(values[0]);
      this.fields[number] = Array.isArray(stored) ? stored : decoded(stored);
    }
    return this.fields[number];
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

  // A column as the grid takes it. A row has its `records`, and in a tree its `own`.
  column(number) {
    const spec = this.columnSpecs[number];
    const part = (name) => {
      const formula = this.formula(spec[name]);
      return [name, (row) => formula(spec.isOfOwn ? row.own : row.records)];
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
      records.forEach((record) => node.records.push(record));
    }
    node.own = records;
  }
  return { root, nodes };
}
