// Scopes from the top down, each as wide as its time.
widgets.icicle = (root, tree) => {
  const ROW_PX = 25;
  const NARROWEST = 0.002;
  const area = html("div", { class: "icicle" });

  // `path` runs from the root to the scope that fills the width.
  function draw(path) {
    const boxes = [];
    let rows = 0;
    const add = (trail, left, width, kind) => {
      const node = trail.at(-1);
      const zoom = () => {
        draw(node.isOp ? trail.slice(0, -1) : trail).focus();
        hideTip();
      };
      const style = `top: ${(trail.length - 1) * ROW_PX}px; left: ${left * 100}%; width: ${width * 100}%`;
      const label = width > 0.2 ? `${node.name}: ${node.time}` : width > 0.02 && node.name;
      boxes.push(html("button", { class: kind, style, click: zoom, ...tipped(`${node.name}\n${node.time}`) }, label));
      rows = Math.max(rows, trail.length);
    };
    const descend = (trail, left, width) => {
      const node = trail.at(-1);
      add(trail, left, width, node.isOp && "op");
      for (const child of node.children) {
        const part = (width * child.ns) / node.ns;
        if (part >= NARROWEST) descend([...trail, child], left, part);
        left += part;
      }
    };
    for (let depth = 1; depth < path.length; depth++) add(path.slice(0, depth), 0, 1, "above");
    descend(path, 0, 1);
    area.style.height = `${rows * ROW_PX}px`;
    area.replaceChildren(...boxes);
    return boxes[path.length - 1];
  }

  draw([tree]);
  root.append(area, html("p", { class: "legend" }, "Scopes are blue and ops orange. Choose a scope to zoom in, and one above it to go back."));
};
