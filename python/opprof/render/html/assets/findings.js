// The findings about what passes the filter.
const knownLinks = (finding) => finding.links.filter(([key, name]) => page.datasets[0].names(key).has(name));

function drawFinding(finding, number) {
  const { saving, basis, kind, place, inside, evidence, advice, untried, code, steady } = finding;
  const [link] = knownLinks(finding);
  const label = html("code", {}, place);
  const isSelected = link && state.get(`pick.${link[0]}`) === link[1];
  return html(
    "article",
    { class: classes("finding", isSelected && "selected") },
    html("div", { class: "saving" }, saving, html("small", {}, `${basis} saving`)),
    html(
      "div",
      {},
      html(
        "h3",
        {},
        `${kind} `,
        link ? html("button", { class: "link", ...selecting(`finding ${number}`, [link]) }, label) : label,
        inside && html("span", { class: "dim" }, ` ${inside}`),
      ),
      html("p", {}, `${evidence} `, html("strong", {}, advice), untried && ` ${untried}`),
      code.length > 0 && html("pre", {}, code.join("\n")),
      steady && legendLine(steady),
    ),
  );
}

views.findings = ({ findings }) => {
  const passes = { line: filterTest("line"), op: filterTest("op") };
  const kept = findings.filter((finding) => knownLinks(finding).every(([key, name]) => passes[key](name)));
  const hidden = findings.length - kept.length;
  return [
    withArrows(
      html(
        "div",
        {},
        kept.map((finding) => drawFinding(finding, findings.indexOf(finding))),
      ),
    ),
    hidden > 0 && legendLine(`The filter hides ${counted(hidden, "finding")}.`),
  ];
};
