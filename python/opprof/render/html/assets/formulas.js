// Works out the formulas of formulas.py. A record is a number, and a field is a list with each record's value.

// The records that share each value, in the order in which the values come. Those with none are left out.
function splitBy(records, valueOf) {
  const parts = new Map();
  records.forEach((record) => {
    const value = valueOf(record);
    if (value !== null) parts.get(value)?.push(record) ?? parts.set(value, [record]);
  });
  return parts;
}

const splitByField = (records, field) => splitBy(records, (record) => field[record]);

const folding = (combine) => (records, field) => {
  let result = null;
  for (let at = 0; at < records.length; at++) {
    const value = field[records[at]];
    if (value !== null) result = result === null ? +value : combine(result, value);
  }
  return result;
};

// Each power of two has eight buckets.
const bucketWidth = (lowerNs) => Math.max(1, 2 ** Math.floor(Math.log2(lowerNs)) / 8);

// Their operands are fields, and formulas that they work out if and as they need to.
const OF_RECORDS = {
  sum: folding((a, b) => a + b),
  least: folding(Math.min),
  most: folding(Math.max),
  first: (records, field) => field[records[0]] ?? null,
  some: (records, field) => records.some((record) => field[record]),
  varies: (records, field) => records.some((record) => field[record] !== field[records[0]]),
  among: (records, field, formula) => formula(records.filter((record) => field[record])),
  when: (records, condition, then, otherwise) => (condition(records) ? then : otherwise)(records),
  knownOr: (records, value, fallback) => value(records) ?? fallback(records),
  inBest(records, field, score, formula) {
    let [best, highest] = [null, -Infinity];
    for (const part of splitByField(records, field).values()) {
      const reached = score(part) ?? 0;
      if (reached > highest) [best, highest] = [part, reached];
    }
    return best && formula(best);
  },
  listing(records, field, cost, most) {
    const costs = [...splitByField(records, field)].map(([name, part]) => [name, cost(part)]);
    return (
      listed(
        costs.sort((a, b) => b[1] - a[1]).map(([name]) => name),
        most(),
      ) || null
    );
  },
  histogram(records, field) {
    const runs = new Map();
    for (const [lowerNs, count] of records.flatMap((record) => field[record])) {
      if (count) runs.set(lowerNs, (runs.get(lowerNs) ?? 0) + count);
    }
    return runs.size ? [...runs].sort((a, b) => a[0] - b[0]) : null;
  },
};

// Their one or two operands are values, none of them unknown.
const OF_VALUES = {
  plus: (a, b) => a + b,
  minus: (a, b) => a - b,
  times: (a, b) => a * b,
  over: (a, b) => (b ? a / b : null),
  root: Math.sqrt,
  smaller: Math.min,
  larger: Math.max,
  above: (a, b) => a > b,
  atLeast: (a, b) => a >= b,
  differ: (a, b) => a !== b,
  rounded,
  unit: (name, value) => units[name](value),
  quantile(buckets, fraction) {
    let rank = fraction * buckets.reduce((sum, [, runs]) => sum + runs, 0);
    for (const [lowerNs, runs] of buckets) {
      if (rank <= runs) return lowerNs + (bucketWidth(lowerNs) * rank) / runs;
      rank -= runs;
    }
    return null;
  },
};

// Gives a function of a list of records, or for a field its values.
function compiled(formula, dataset) {
  if (!Array.isArray(formula)) return () => formula;
  const [name, ...parts] = formula;
  if (name === "field") return dataset.field(parts[0]);
  const operands = parts.map((part) => compiled(part, dataset));
  if (name === "overAll" || name === "overFiltered") {
    const value = remembered(operands[0]);
    return () => value(name === "overAll" ? dataset.all : dataset.filtered);
  }
  const [first, second, third] = operands;
  const apply = OF_RECORDS[name] ?? OF_VALUES[name];
  if (name in OF_RECORDS) return (records) => apply(records, first, second, third);
  return (records) => {
    const a = first(records);
    const b = second?.(records);
    return a === null || b === null ? null : apply(a, b);
  };
}

// Works `compute` out once for each object that it is given.
function remembered(compute) {
  const results = new WeakMap();
  return (object) => {
    if (!results.has(object)) results.set(object, compute(object));
    return results.get(object);
  };
}
