// Figures as text, to the letter as model/units.py words them.
const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];

// As Python rounds: an exact half goes to the even digit, where toFixed rounds it up.
function rounded(value, digits) {
  const half = /^(.*[02468])\.?50*$/.exec(value.toFixed(digits + 40));
  return half && half[1].length === value.toFixed(digits).length ? half[1] : value.toFixed(digits);
}

const withCommas = (text) => text.replace(/^\d+/, (digits) => digits.replace(/\B(?=(\d{3})+$)/g, ","));

// Python's "g" format.
function significant(value, digits) {
  const [mantissa, exponent] = value
    .toExponential(digits - 1)
    .split("e")
    .map(Number);
  if (exponent >= -4 && exponent < digits) return String(Number(rounded(value, digits - 1 - exponent)));
  const digitsKept = Number(rounded(value / 10 ** (exponent - digits + 1), 0)) / 10 ** (digits - 1);
  return `${exponent > 0 ? digitsKept : mantissa}e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
}

function scaled(value, unit, prefixes = PREFIXES) {
  for (const prefix of prefixes) {
    if (value < 0.9995) return `${significant(value, 3)} ${prefix}${unit}`;
    if (value < 999.5) return `${rounded(value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${prefix}${unit}`;
    value /= 1000;
  }
  value *= 1000;
  return `${value < 1e6 ? withCommas(rounded(value, 0)) : significant(value, 3)} ${prefixes.at(-1)}${unit}`;
}

const units = {
  duration: (ns) => (ns < 100 && Number.isInteger(ns) ? `${ns} ns` : scaled(ns, "s", ["n", "µ", "m", ""])),
  size: (bytes) => (bytes < 999.5 ? `${rounded(bytes, 0)} B` : scaled(bytes, "B")),
  byte_rate: (rate) => scaled(rate, "B/s"),
  op_rate: (rate) => scaled(rate, "op/s"),
  few_operations: (count) => (count < 999.5 ? `${rounded(count, 0)} op` : scaled(count, "op")),
  count(value) {
    if (Number.isInteger(value)) return withCommas(BigInt(value).toString());
    return value >= 1 ? withCommas(rounded(value, 2)) : significant(value, 2);
  },
  percent: (share) => (share > 0 && share < 0.0005 ? "<0.1" : rounded(share * 100, share >= 0.9995 ? 0 : 1)),
};

const counted = (count, noun) => `${units.count(count)} ${noun}${count === 1 ? "" : "s"}`;
const listed = (names, most) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${units.count(names.length - most)} more` : "");
// For an axis, whose ticks are round.
const trimmed = (text) => text.replace(/\.0+(?= )|(?<=\.\d)0(?= )/, "");
