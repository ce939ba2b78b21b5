// Scopes from the top down, each as wide as its time. The leaves are ops, and the time outside ops.
const BOX_PX = 25;
const NARROWEST_PX = 3;
const DEEPEST = 64;

// Time outside ops belongs to no op, so it counts only if the filter is of scopes alone.
function timedTree(key, outside) {
  const [ops] = page.datasets;
  const passes = filterTest(key);
  const outsideNs = new Map(
    page.filter.every((term) => term.key === key) ? outside.filter(([path]) => passes(path)) : [],
  );
  const groups = new Map([...[...outsideNs.keys()].map((path) => [path, []]), ...ops.groups(ops.filtered, key)]);
  const tree = treeOf(groups);
  const time = (node) => {
    node.outsideNs = outsideNs.get(node.path) ?? 0;
    node.ns = node.children.reduce((sum, child) => sum + time(child), node.outsideNs + page.timeOf(node.own));
    return node.ns;
  };
  time(tree.root);
  return tree;
}

views.icicle = ({ outside }, width) => {
  const folds = "block" in outside;
  const [ops] = page.datasets;
  const isFolded = folds && state.get("layers") !== "apart";
  const key = isFolded ? "block" : "scope";
  const { root, nodes } = timedTree(key, outside[key]);
  if (!root.ns) return legendLine("No scope passes the filter.");
  const boxes = [];
  let rows = 0;

  const add = ({ name, ns, depth, records = [], kind, path, op, children }, left, span) => {
    const pairs = Object.entries({ [key]: path, op }).filter(([, name]) => name);
    const choose = selecting(children ? "scope" : name, pairs, children ? { zoom: path || null } : {});
    const time = `${units.duration(ns)}, ${units.percent(ns / root.ns)}%`;
    const style = `top: ${(depth + 1) * BOX_PX}px; left: ${left * 100}%; width: ${span * 100}%`;
    const label = span * width > 7 * (name.length + time.length + 3) ? `${name}: ${time}` : span * width > 28 && name;
    const attributes = { class: classes(kind, ops.holdsSelected(records) && "selected"), style };
    boxes.push(html("button", { ...attributes, ...choose, ...tipped(`${name}\n${time}`) }, label));
    rows = Math.max(rows, depth + 2);
  };
  const scopeBox = (node, kind) => ({ ...node, name: node.step || "everything", kind });
  const descend = (node, left, span) => {
    add(scopeBox(node), left, span);
    if (node.depth >= DEEPEST) return;
    const spanOf = (part) => (span * part.ns) / node.ns;
    const isWide = (part) => spanOf(part) * width >= NARROWEST_PX;
    const leaf = (part) => ({ kind: "outside", depth: node.depth + 1, path: node.path, ...part });
    const opParts = timedParts(ops.groups(node.own, "op"));
    const rest = leaf({ name: "(outside ops)", ns: node.outsideNs });
    const leaves = [...opParts.filter(isWide).map((part) => leaf({ ...part, kind: "op", op: part.name })), rest];
    const small = node.children.concat(opParts, rest).filter((part) => part.ns && !isWide(part));
    const others = leaf({ name: `${units.count(small.length)} small ones`, ns: totalTime(small) });
    for (const part of [...node.children, ...leaves.sort(byTime), others].filter(isWide)) {
      (part.children ? descend : add)(part, left, spanOf(part));
      left += spanOf(part);
    }
  };

  const widest = nodes.get(state.get("zoom"))?.ns ? nodes.get(state.get("zoom")) : root;
  if (widest !== root)
    [
      root,
      ...pathsTo(widest.path)
        .slice(0, -1)
        .map((path) => nodes.get(path)),
    ].forEach((node) => add(scopeBox(node, "above"), 0, 1));
  descend(widest, 0, 1);
  const fold = (isOn) => state.change({ layers: isOn ? null : "apart", zoom: null });
  return [
    folds && html("div", { class: "controls" }, checkbox("Fold numbered layers", isFolded, fold)),
    withArrows(html("div", { class: "icicle", style: `height: ${rows * BOX_PX}px` }, boxes)),
    legendLine(
      "Scopes are blue and ops orange. Choose a scope to zoom in, and one above it to go back. Shares are of the top box.",
    ),
    ignoredTerms(ops),
  ];
};
