// Where the time went: the largest groups of the groupings that say most.
const CARDS = 3;
const BARS = 7;

const byTime = (a, b) => b.ns - a.ns;
const totalTime = (parts) => parts.reduce((sum, part) => sum + part.ns, 0);

function timedParts(groups) {
  const parts = [];
  groups.forEach((records, name) => parts.push({ name, records, ns: page.timeOf(records) }));
  return parts;
}

// `showAll` leads to the rest. A bar adds its own group to `pairs`.
function drawCard(key, groups, showAll, pairs = []) {
  const [ops] = page.datasets;
  const parts = timedParts(groups);
  const shown = firstBy(parts, byTime, parts.length > BARS + 1 ? BARS : BARS + 1);
  const restNs = totalTime(parts.filter((part) => !shown.includes(part)));
  const wholeNs = totalTime(shown) + restNs;
  const bar = (name, ns, attributes) => {
    const share = ns / page.totalNs || 0;
    // A path's end says most, so it is cut at its start.
    const label = html("span", { class: key !== "stack" && /\/|:\d+$/.test(name) && "end" }, html("bdi", {}, name));
    const texts = [label, [units.duration(ns), `${units.percent(share)}%`].map((text) => html("span", {}, text))];
    return html("button", { style: `--share: ${ns / wholeNs || 0}`, title: name, ...attributes }, texts);
  };
  const bars = shown.map(({ name, records, ns }) => {
    const kind = classes("bar", !pairs.length && ops.holdsSelected(records) && "selected");
    return bar(name, ns, { class: kind, ...selecting("card", [...pairs, [key, name]]) });
  });
  const rest = groups.size - shown.length;
  const others =
    rest > 0 && bar(`${units.count(rest)} others`, restNs, { class: "bar others", ...item(`others ${key}`, showAll) });
  return withArrows(html("div", { class: "card" }, html("h3", {}, `By ${key}`), bars, others));
}

views.cards = ({ keys }) => {
  const [ops] = page.datasets;
  const cards = [];
  for (const key of keys) {
    const groups = ops.groups(ops.filtered, key);
    const showAll = () => {
      state.change({ by: key, "rows.ops": ROWS_AT_A_TIME });
      goTo("ops");
    };
    if (groups.size > (cards.length ? 1 : 0)) cards.push(drawCard(key, groups, showAll));
    if (cards.length === CARDS) break;
  }
  return [
    cards.length > 0 && html("div", { class: "cards" }, cards),
    legendLine(cards.length ? "These count only the time in ops." : "No op passes the filter."),
    ignoredTerms(ops),
  ];
};
