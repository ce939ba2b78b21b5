// Turns the filter's words, and the groups that were chosen by a click, into terms.

// In a tree, a name stands for all that lie under it too.
function termOf(key, isWanted, text) {
  const isTree = page.datasets.some((dataset) => dataset.dimensions.get(key)?.isTree);
  const names = page.datasets.flatMap((dataset) => [...dataset.names(key)]);
  return { key, text, names: new Set(names.filter(isTree ? (name) => pathsTo(name).some(isWanted) : isWanted)) };
}

const groupTerm = ([key, name]) => termOf(key, (other) => other === name, `${key} is ${name}`);

// A word means the first dimension that has it as a whole name, or else as a part of one. "key=word" says which.
function wordTerm(word) {
  const keys = [...new Set(page.datasets.flatMap((dataset) => [...dataset.dimensions.keys()]))];
  const named = keys.find((key) => word.startsWith(`${key.toLowerCase()}=`));
  const text = named ? word.slice(named.length + 1) : word;
  const tests = {
    is: (name) => name.toLowerCase() === text,
    // "(no line)" and the like would hold many words that no one means by them.
    has: (name) => name.toLowerCase().includes(text) && !name.startsWith("(no "),
  };
  for (const [verb, test] of Object.entries(tests)) {
    for (const key of named ? [named] : keys) {
      const term = termOf(key, test, `${key} ${verb} “${text}”`);
      if (term.names.size) return term;
    }
  }
  return null;
}

const wordsOf = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

// A name may have spaces, so the whole text is tried first.
function wordTerms(text) {
  const words = page.datasets.length ? wordsOf(text) : [];
  const whole = words.length > 1 && wordTerm(words.join(" "));
  if (whole) return [whole];
  return words.map((word) => wordTerm(word) ?? { key: "op", names: new Set(), text: `nothing has “${word}”` });
}

// Whether a group passes the filter. It may do so without any op, as a line that only waits does.
function filterTest(key) {
  const [ops] = page.datasets;
  if (page.filter.every((term) => term.key === key)) return (name) => page.filter.every((term) => term.names.has(name));
  if (!ops.has(key)) return () => true;
  const names = [...ops.groups(ops.filtered, key).keys()];
  const passing = new Set(ops.dimensions.get(key).isTree ? names.flatMap(pathsTo) : names);
  return (name) => passing.has(name);
}

function selectionTest(key) {
  const [ops] = page.datasets;
  const names = new Set(ops.has(key) ? ops.groups(ops.selected, key).keys() : []);
  return (name) => names.has(name) || (page.selection.length === 1 && state.get(`pick.${key}`) === name);
}

// Says which terms a view of these records cannot follow.
function ignoredTerms(dataset) {
  const keys = page.filter.map((term) => term.key).filter((key) => !dataset.has(key));
  return keys.length > 0 && legendLine(`This view cannot be filtered by ${[...new Set(keys)].join(" or ")}.`);
}

const notFiltered = () => page.filter.length > 0 && legendLine("The filter does not apply here.");
