// A table whose figures are finished. Its rows follow the filter if they stand for groups, such as lines.
const FACTORS = { n: 1e-9, µ: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18 };

// The number that a cell such as "~1.5 ms", "-<0.1%" or "12x" shows, or null.
function numberIn(cell) {
  if (cell === "new") return Infinity;
  const found = /(?<![\w.])(-?)(<?)(\d[\d,.]*(?:e[+-]?\d+)?)(?:(x)| ([nµmkMGTPE])(?=s|B|op))?/.exec(cell);
  if (!found) return null;
  const [, minus, below, digits, factor, prefix] = found;
  const number = Number(minus + digits.replaceAll(",", "")) * (FACTORS[prefix] ?? 1);
  return factor ? (number - 1) * 100 : below ? number * 0.999 : number;
}

views.sheet = (sheet) => {
  const { columns, links } = sheet;
  const words = wordsOf(state.get("filter"));
  const texts = columns.filter((column) => column.isText);
  const hasWords = (at) => words.every((word) => texts.some(({ cells }) => cells[at].toLowerCase().includes(word)));
  const [passes, isSelected] = links ? [filterTest(links.key), selectionTest(links.key)] : [];
  const isKept = (at) => (links ? passes(links.names[at]) : page.datasets.length > 0 || hasWords(at));
  const shares = columns.find(({ title }) => title === "%" && links);
  const rows = [...columns[0].cells.keys()].filter(isKept).map((at) => ({
    at,
    pairs: links && [[links.key, links.names[at]]],
    share: shares && numberIn(shares.cells[at]) / 100,
    isSelected: () => isSelected?.(links.names[at]),
  }));
  const column = ({ title, isText, cells }) => ({
    title,
    isText,
    value: ({ at }) => (isText ? cells[at] : numberIn(cells[at])),
    text: ({ at }) => cells[at],
  });
  const isNarrowed = page.filter.length > 0 && rows.length > 0;
  const caveat = links
    ? isNarrowed && legendLine(`These rows pass the filter, but their figures are the whole ${links.key}'s.`)
    : notFiltered();
  return [drawGrid({ ...sheet, rows, columns: columns.map(column) }), caveat];
};
