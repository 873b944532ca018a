// The report's page: its controls, the tip that explains a number, and printing.

const NARROWEST_CHART = 280, WIDEST_CHART = 620, CHART_ON_PAPER = 480;

function currentView() {
  const asked = address(), one = (name, allowed) => allowed.includes(asked.get(name)) ? asked.get(name) : data.opening[name];
  return {
    gap: one("gap", data.gaps), limit: asked.get("limit") ?? data.opening.limit, intervals: asked.has("intervals"),
    first: one("first", data.methods), second: one("second", data.methods),
  };
}

function show() {
  const view = currentView(), asked = address().getAll("hide");
  hidden.clear();
  for (const method of data.methods) if (asked.includes(method)) hidden.add(method);
  for (const control of all("main select[name], main input[type=number]")) {
    if (control.value !== view[control.name]) control.value = view[control.name];
  }
  document.body.classList.toggle("with-intervals", field("intervals").checked = view.intervals);
  showChosenMethods();
  showChosenFigures();
  sortTables();
  updateTableFiles();
  answerQuestions(view);
  drawCharts();
}

function showChosenMethods() {
  for (const box of all("#picker input")) box.checked = !hidden.has(data.methods[box.value]);
  for (const row of all("[data-method]")) row.hidden = hidden.has(data.methods[row.dataset.method]);
  field("picked").textContent = hidden.size ? `${data.methods.length - hidden.size} of ${data.methods.length}` : "all";
  field("hiding").hidden = !hidden.size;
  field("hidden-names").replaceChildren(...[...hidden].flatMap((method, at) => [at ? ", " : "", ...breakable(method)]));
  const quoted = label => `'${label.replaceAll("'", "'\\''")}'`, shown = data.methods.filter(method => !hidden.has(method));
  field("narrowing").textContent = `fairbench report FOLDER ${shown.map(method => `--method ${quoted(method)}`).join(" ")}`;
}

function showChosenFigures() {
  all(".alternatives").forEach((group, number) => {
    const figures = all("figure", group), asked = address().get(`figure-${number}`), chosen = figures[asked] ? +asked : 0;
    group.querySelector("select").selectedIndex = chosen;
    figures.forEach((figure, at) => figure.classList.toggle("chosen", at === chosen));
  });
}

function drawCharts(isForPaper = false) {
  const width = isForPaper ? CHART_ON_PAPER : Math.max(NARROWEST_CHART, Math.min(field("answer").clientWidth, WIDEST_CHART));
  const state = JSON.stringify([width, ...hidden]);
  for (const figure of all("figure")) {
    if (figure.dataset.drawn === state || !(isForPaper || figure.matches(":not(.alternatives *), .chosen"))) continue;
    drawChart(figure, width);
    updateFigureFile(figure);
    figure.dataset.drawn = state;
  }
}

function setShown(methods, isWanted) {
  choose({ hide: data.methods.filter(method => methods.includes(method) ? !isWanted : hidden.has(method)) });
}

function setUpControls() {
  addEventListener("input", ({ target }) => {
    if (target.closest("#picker")) setShown([data.methods[target.value]], target.checked);
    else if (target.id === "intervals") choose({ intervals: target.checked ? "yes" : null });
    else if (target.name) choose({ [target.name]: target.value }, target.type === "number" ? "replaceState" : "pushState");
    else choose({ [`figure-${all(".alternatives").indexOf(target.closest(".alternatives"))}`]: target.selectedIndex });
  });
  addEventListener("click", event => {
    const [entry, every, link] = ["[data-methods]", "[data-show]", "a[href^='#']"].map(selector => event.target.closest(selector));
    if (!event.target.closest("#picker")) field("picker").open = false;
    if (every) setShown(data.methods, every.dataset.show === "all");
    if (entry) {
      const figure = entry.closest("figure");
      setShown(JSON.parse(entry.dataset.methods), entry.getAttribute("aria-pressed") !== "true");
      all("button", figure).find(other => other.dataset.methods === entry.dataset.methods).focus();
    }
    if (link) {  // following it would replace the whole address
      event.preventDefault();
      choose({ at: link.hash.slice(1) });
      scrollToTheAddress();
    }
  });
  // A phone reports a resize whenever its address bar slides away. Charts are drawn again only if their width changes.
  addEventListener("resize", () => matchMedia("print").matches || drawCharts());
}

function scrollToTheAddress() {
  field(address().get("at"))?.scrollIntoView();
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
    name.dataset.says = [...new Set(all(".what", field(name.hash.slice(1))).map(part => part.textContent))].join(" ");
  }
  for (const cell of all("td[data-says]")) cell.setAttribute("aria-description", cell.dataset.says);
  for (const kind of ["focusin", "mouseover", "click"]) addEventListener(kind, event => explain(event.target));
  addEventListener("scroll", () => explain(document.activeElement), true);
  addEventListener("keydown", event => event.key === "Escape" && explain(null));
}

function setUpPrinting() {
  let folded = [];
  addEventListener("beforeprint", () => {
    folded = all("section details:not([open])");
    for (const details of folded) details.open = true;
    drawCharts(true);
  });
  addEventListener("afterprint", () => {
    for (const details of folded) details.open = false;
    drawCharts();
  });
}

document.querySelector("nav details").open = matchMedia("(min-width: 60rem)").matches;
setUpQuestions();
setUpControls();
setUpTips();
setUpPrinting();
show();
scrollToTheAddress();
