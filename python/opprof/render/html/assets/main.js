async function unpacked(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function drawWidgets(data) {
  for (const root of document.querySelectorAll("[data-widget]")) {
    widgets[root.dataset.widget](root, data[root.closest("section").id]);
  }
}

// In a notebook's frame, a plain link would load the notebook's own address.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.getElementById(link.hash.slice(1));
    section.scrollIntoView();
    section.focus({ preventScroll: true });
  });
}

const dataElement = document.getElementById("data");
if (dataElement.type === "application/json") drawWidgets(JSON.parse(dataElement.textContent));
else unpacked(dataElement.textContent).then(drawWidgets);
