// The page's one state. It lives in the address, and every view is drawn from it. See docs/reference/html.md.
const state = {
  values: new URLSearchParams(),

  // The page's own addresses always have "by". Any other adds to the state that the page was written in.
  read(start) {
    const given = new URLSearchParams(location.hash.slice(1));
    this.values = given.has("by") ? given : new URLSearchParams({ by: "", ...start, ...Object.fromEntries(given) });
  },

  get(name) {
    return this.values.get(name) ?? "";
  },

  // The [key, name] pairs of "only" or "pick".
  pairs(prefix) {
    const entries = [...this.values].filter(([name]) => name.startsWith(`${prefix}.`));
    return entries.map(([name, value]) => [name.slice(prefix.length + 1), value]);
  },

  // The changes that put these pairs in the place of the present ones.
  replacing(prefix, pairs) {
    const entries = [...this.pairs(prefix).map(([key]) => [key, null]), ...pairs];
    return Object.fromEntries(entries.map(([key, name]) => [`${prefix}.${key}`, name]));
  },

  // Null takes a name out. Back undoes a change, or all that follow each other with the same `series`.
  change(changes, series = null) {
    for (const [name, value] of Object.entries(changes)) {
      if (value === null) this.values.delete(name);
      else this.values.set(name, value);
    }
    // A notebook's frame has no address of its own.
    if (location.protocol !== "about:") {
      const continues = series !== null && history.state === series;
      history[continues ? "replaceState" : "pushState"](series, "", `#${this.values}`);
    }
    draw();
  },
};
