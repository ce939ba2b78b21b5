// In a notebook's frame, a plain link would load the notebook's own address.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.getElementById(link.hash.slice(1));
    section.scrollIntoView();
    section.focus({ preventScroll: true });
  });
}

const data = JSON.parse(document.getElementById("data").textContent);
for (const root of document.querySelectorAll("[data-widget]")) {
  whenUnpacked(data[root.closest("section").id], (part) => widgets[root.dataset.widget](root, part));
}
