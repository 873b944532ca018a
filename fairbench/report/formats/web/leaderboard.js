// The leaderboard's page.

const WIDEST_PANEL = 380;

function currentView() {
  const asked = { ...data.opening, ...Object.fromEntries(address()) };
  const boardOf = ({ track, gap }) => data.boards.find(board => board.track === track && board.gap === gap);
  const board = boardOf(asked) ?? boardOf(data.opening), blind = asked.blind === "yes" ? "yes" : "no";
  const entries = board.entries.filter(entry => entry.blind || blind === "no");
  const named = label => entries.find(entry => entry.label === label);
  const first = named(asked.first) ?? entries.find(entry => entry.entered) ?? entries[0];
  const second = named(asked.second) ?? entries.find(entry => entry !== first) ?? first;
  return { board, entries, first, second, choices: { track: board.track, gap: board.gap, blind, first: first.label, second: second.label } };
}

function show() {
  const { board, entries, first, second, choices } = currentView();
  sortTables();
  for (const section of all("section")) {
    section.hidden = Object.entries(section.dataset).some(([name, value]) => choices[name] !== value);
  }
  for (const select of all(".pair select")) select.replaceChildren(...entries.map(({ label }) => html("option", { value: label }, label)));
  for (const select of all("select")) select.value = choices[select.name];
  [first, second].forEach((entry, side) => {
    const list = document.getElementById(side ? "about-second" : "about-first");
    const values = entry.settings.map((setting, at) => at ? setting.split(" = ").at(-1) : setting);
    const settings = values.length > 1 ? `It is run at ${values.join(", ")}.` : "It is run at one setting.";
    list.replaceChildren(...[...entry.about, settings].map(sentence => html("li", {}, sentence)));
    list.parentNode.style.borderColor = data.colours[side];
  });
  const parts = [...new Set(entries.flatMap(entry => entry.about))].sort((a, b) => a.localeCompare(b));
  document.querySelector("#methods ul").replaceChildren(...parts.map(sentence => html("li", {}, sentence)));
  const tasks = board.tasks.filter(task => first.tasks[task.name] && second.tasks[task.name]);
  document.getElementById("verdict").textContent = verdict(first, second, tasks);
  const panels = document.getElementById("frontiers"), across = Math.ceil(panels.clientWidth / WIDEST_PANEL);
  panels.replaceChildren(...tasks.map(task => panel(task, [first, second], Math.floor(panels.clientWidth / across) - 1)));
}

function verdict(first, second, tasks) {
  if (first === second) return "Choose a second method to compare it with.";
  if (!tasks.length) return "These two have no task in common.";
  const differences = tasks.map(({ name }) => first.tasks[name].area - second.tasks[name].area), n = tasks.length;
  const mean = differences.reduce((a, b) => a + b) / n, signed = value => (value > 0 ? "+" : "") + value.toFixed(1);
  const said = `${first.label} minus ${second.label}: ${signed(mean)} points`;
  if (!data.t[n]) return `${said}. So few tasks allow no test.`;
  const margin = data.t[n] * Math.sqrt(differences.reduce((sum, one) => sum + (one - mean) ** 2, 0) / (n - 1));
  const ahead = Math.abs(mean) > margin ? `${(mean > 0 ? first : second).label} is better.` : "These tasks cannot tell them apart.";
  const wins = differences.filter(one => one > 0).length;
  return `${ahead} ${said}, with a 95% interval from ${signed(mean - margin)} to ${signed(mean + margin)}. ` +
    `The first has the larger area on ${wins} of ${n} tasks.`;
}

function panel(task, pair, width) {
  const widest = 1.06 * Math.max(task.gap, ...pair.flatMap(entry => entry.tasks[task.name].points.map(([gap]) => gap)));
  const anchors = seriesOf([[0, task.commoner], [task.gap, task.accuracy]], {
    colour: GREY, marker: "s", says: [says("a constant answer", 0, task.commoner), says(task.reference, task.gap, task.accuracy)],
  });
  const series = pair.flatMap((entry, side) => {
    const { points, corners } = entry.tasks[task.name], colour = data.colours[side];
    const path = [[0, task.commoner], ...corners.map(at => points[at])];
    const marks = points.map(([gap, accuracy, at]) => says(`${entry.label} ${entry.settings[at]}`.trim(), gap, accuracy));
    return [
      seriesOf([...path, [widest, path.at(-1)[1]]], { name: entry.label, colour, line: 1, dash: side ? [3, 1.5] : [] }),
      seriesOf(points, { colour, marker: side ? "D" : "o", says: marks }),
    ];
  });
  const axes = { x: { label: "gap", limits: [-0.03 * widest, widest] }, y: { label: "accuracy" } };
  const drawing = drawingOf({ title: task.name, ...axes, series: [anchors, ...series], rules: [task.gap] }, width);
  for (const mark of all("[data-says]", drawing)) mark.append(svg("title", {}, mark.dataset.says));
  const [ours, theirs] = pair.map((entry, side) =>
    html("b", { style: `color: ${data.colours[side]}` }, `${side ? "◆" : "●"} ${entry.tasks[task.name].area.toFixed(0)}`));
  return html("div", { style: `width: ${width}px` }, html("h4", {}, task.name),
    html("p", {}, `${task.rows.toLocaleString("en")} rows, by ${task.attribute}`), html("p", {}, "Areas: ", ours, " and ", theirs), drawing);
}

const says = (name, gap, accuracy) => `${name}: accuracy ${accuracy.toFixed(3)}, gap ${gap.toFixed(3)}`;

function seriesOf(points, look) {
  const none = { methods: [], x_spans: [], y_spans: [], band: [], sizes: [], rings: [], says: [], dash: [], line: 0 };
  return { ...none, x: points.map(point => point[0]), y: points.map(point => point[1]), ...look };
}

addEventListener("change", ({ target }) => choose({ [target.name]: target.value }));
addEventListener("click", ({ target }) => {
  if (!target.matches("button.method")) return;
  choose({ first: target.textContent });
  document.getElementById("comparison").scrollIntoView();
});
addEventListener("resize", show);
show();
