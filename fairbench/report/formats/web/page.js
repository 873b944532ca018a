// Filtering, the tip that explains a number, and printing.

const NARROWEST_CHART = 280, WIDEST_CHART = 620;

// A label may hold a comma, so the whole text is tried first.
function filterBy(text) {
  const matching = words => data.methods.filter(method => words.some(word => method.toLowerCase().includes(word)));
  const whole = matching([text.trim().toLowerCase()]);
  const kept = whole.length ? whole : matching(text.toLowerCase().split(",").map(word => word.trim()).filter(Boolean));
  hidden.clear();
  for (const method of data.methods) if (!kept.includes(method)) hidden.add(method);
  showChosenMethods();
}

function toggle(button) {
  const figure = button.closest("figure"), wasShown = button.getAttribute("aria-pressed") === "true";
  for (const method of JSON.parse(button.dataset.methods)) wasShown ? hidden.add(method) : hidden.delete(method);
  showChosenMethods();
  all("button", figure).find(other => other.dataset.methods === button.dataset.methods).focus();
}

function showChosenMethods() {
  for (const row of all("[data-method]")) row.hidden = hidden.has(data.methods[row.dataset.method]);
  field("show-all").hidden = !hidden.size;
  field("show-all").textContent = `${hidden.size} hidden: show all`;
  answerWithin();
  drawCharts();
}

function drawCharts(figures = all("figure").filter(figure => figure.matches(":not(.alternatives *), .chosen"))) {
  const width = Math.max(NARROWEST_CHART, Math.min(field("answer").clientWidth, WIDEST_CHART));
  for (const figure of figures) drawChart(figure, width);
}

function chooseFigure(select) {
  const figures = all("figure", select.closest(".alternatives"));
  figures.forEach((figure, at) => figure.classList.toggle("chosen", at === select.selectedIndex));
  drawCharts([figures[select.selectedIndex]]);
}

function explain(target) {
  const tip = field("tip"), source = target?.closest?.("[data-says]");
  tip.hidden = !source?.dataset.says;
  if (tip.hidden) return;
  tip.textContent = source.dataset.says;
  tip.style.left = "0";
  const box = source.getBoundingClientRect(), room = document.documentElement.clientWidth - tip.offsetWidth - 4;
  tip.style.left = `${Math.max(4, Math.min(box.left, room))}px`;
  tip.style.top = `${box.bottom + tip.offsetHeight + 8 < innerHeight ? box.bottom + 4 : box.top - tip.offsetHeight - 4}px`;
}

function setUpTips() {
  for (const name of all("a[href^='#method-']")) {
    name.dataset.says = all(".what", field(name.hash.slice(1))).map(part => part.textContent).join(" ");
  }
  for (const cell of all("td[data-says]")) cell.setAttribute("aria-description", cell.dataset.says);
  for (const kind of ["focusin", "mouseover", "click"]) addEventListener(kind, event => explain(event.target));
  addEventListener("scroll", () => explain(document.activeElement), true);
  addEventListener("keydown", event => event.key === "Escape" && explain(null));
}

function setUpPrinting() {
  let folded = [];
  addEventListener("beforeprint", () => {
    folded = all("main details:not([open])");
    for (const details of folded) details.open = true;
    for (const figure of all("figure")) drawChart(figure, 480);
  });
  addEventListener("afterprint", () => {
    for (const details of folded) details.open = false;
    drawCharts();
  });
}

addEventListener("click", ({ target }) => {
  if (target.closest("[data-methods]")) toggle(target.closest("[data-methods]"));
});
field("filter").addEventListener("input", ({ target }) => filterBy(target.value));
field("show-all").addEventListener("click", () => filterBy(field("filter").value = ""));
field("intervals").addEventListener("input", ({ target }) => document.body.classList.toggle("with-intervals", target.checked));
for (const select of all(".alternatives select")) {
  select.addEventListener("input", () => chooseFigure(select));
  chooseFigure(select);
}
// A phone reports a resize whenever its address bar slides away.
let drawnAt = innerWidth;
addEventListener("resize", () => drawnAt !== (drawnAt = innerWidth) && drawCharts());
document.querySelector("nav details").open = matchMedia("(min-width: 60rem)").matches;
setUpQuestions();
setUpTips();
setUpPrinting();
showChosenMethods();
