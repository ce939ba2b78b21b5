// A table or a chart is one stop for Tab. The arrows move among its items, and Enter chooses one.
const DOWN = { ArrowUp: -1, ArrowDown: 1 };
const ANY_WAY = { ...DOWN, ArrowLeft: -1, ArrowRight: 1 };

const item = (key, click) => ({ "data-item": "", "data-key": key, tabindex: -1, click });

function withArrows(container, steps = ANY_WAY) {
  const items = [...container.querySelectorAll("[data-item]")];
  let stop = items[0];
  stop?.setAttribute("tabindex", 0);
  container.addEventListener("focusin", ({ target }) => {
    if (!items.includes(target)) return;
    stop.setAttribute("tabindex", -1);
    (stop = target).setAttribute("tabindex", 0);
  });
  container.addEventListener("keydown", (event) => {
    const at = items.indexOf(event.target);
    const next = { Home: 0, End: items.length - 1 }[event.key] ?? at + steps[event.key];
    const chooses = event.key === "Enter" || event.key === " ";
    if (at < 0 || event.altKey || event.metaKey || (!chooses && Number.isNaN(next))) return;
    event.preventDefault();
    if (chooses) event.target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    else focusInView(items[next]);
  });
  return container;
}

// Scrolling comes first, so that a tip is placed where the element will be.
function focusInView(element) {
  // A row is wider than its table's window, which must stay where it is.
  (element?.cells?.[0] ?? element)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  element?.focus({ preventScroll: true });
}

// Gives a function that finds the element with the focus again, after its view is drawn anew.
function focusFinder() {
  const element = document.activeElement;
  const root = element?.closest("[data-view]");
  const isSame = (other) => other.dataset.key === element.dataset.key;
  return () =>
    !root || element.isConnected ? element : ([...root.querySelectorAll("[data-key]")].find(isSame) ?? root);
}
