// Answers the reader's questions, from the numbers of page/script_data.py.

const ALPHA = 0.05;
const field = id => document.getElementById(id);
const answer = (id, ...content) => field(id).querySelector(".answer").replaceChildren(html("div", {}, content));
const note = content => html("p", { class: "note" }, content);
const valueCell = value => html("td", { class: "number", tabindex: 0, "data-says": value.says }, value.text);

function grid(headings, rows) {
  const top = html("tr", {}, headings.map(([name, kind]) => html("th", { scope: "col", class: kind }, breakable(name))));
  const body = rows.map(([name, ...cells]) => html("tr", {}, html("th", { scope: "row" }, name), cells));
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, top), html("tbody", {}, body)));
}

function answerQuestions(view) {
  all("#answer .findings").forEach((list, at) => {
    list.replaceChildren(...findingsOf(data.families[at], view).map(finding => html("li", {}, finding)));
  });
  answerWithin(view.gap, view.limit === "" ? NaN : +view.limit);
  answerComparison(view.first, view.second);
}

function answerWithin(gap, limit) {
  if (!gap) return answer("within", "No gap was measured.");
  if (!(limit >= 0)) return answer("within", "Give a limit of 0 or more.");
  const tasks = data.tasks.filter(task => gap in task.metrics);
  const rows = tasks.map(task => {
    const gaps = task.metrics[gap].values, scores = task.metrics[task.performance]?.values ?? {};
    const within = Object.keys(gaps).filter(at => isSound(gaps[at]) && gaps[at].distance <= limit);
    const left = within.filter(at => !hidden.has(data.methods[at])), inHiding = within.length - left.length;
    left.sort((a, b) => (scores[a] ?? gaps[a]).distance - (scores[b] ?? gaps[b]).distance);
    const named = left.map(at => html("div", { "data-left": at },
      breakable(data.methods[at]), gaps[at].high !== null && gaps[at].high <= limit ? "" : " ?",
      html("span", { class: "note" }, ` (${[scores[at]?.text, gaps[at].text].filter(Boolean).join(", ")})`)));
    const hiding = inHiding ? note(`${left.length ? "and" : "only"} ${inHiding} hidden method${inHiding > 1 ? "s" : ""}`) : null;
    return [task.title, html("td", {}, named, hiding, within.length ? null : "none")];
  });
  const figures = [...new Set(tasks.map(task => task.performance)), gap].filter(Boolean).map(name => data.metrics[name].heading);
  answer("within", grid([["task"], [`methods within the limit, best first (${figures.join(", ")})`]], rows),
    note("? has its mean within the limit, but not all of its 95% interval. A method is left out if it predicts the same for " +
      "everyone, is less accurate than a constant answer, or lacks runs. Picking the best of many by these same test rows " +
      "flatters it a little."),
    note(data.metrics[gap].definition));
}

function answerComparison(ours, theirs) {
  const [first, second] = [ours, theirs].map(method => data.methods.indexOf(method));
  if (first === second) return answer("compare", "Choose two different methods.");
  const tests = data.tasks.flatMap(task => Object.entries(task.metrics).flatMap(([name, { values, tests }]) => {
    const [forward, backward] = [tests[`${first} ${second}`], tests[`${second} ${first}`]];
    if (!(forward ?? backward) || !values[first] || !values[second]) return [];
    const [further, p, why] = forward ?? backward;
    return [{ task, metric: data.metrics[name], values, further: forward ? further : -further, p, why }];
  }));
  if (!tests.length) {
    return answer("compare", "These two have no test here: they share no finished task, or it has too many methods to test " +
      "every pair. For that, name them to fairbench report with --method.");
  }
  adjustByHolm(tests.filter(test => test.p !== null));
  for (const test of tests) {
    test.verdict = test.p === null ? "not tested" : test.adjusted >= ALPHA ? "inconclusive" : test.further < 0 ? "better" : "worse";
  }
  const count = verdict => tests.filter(test => test.verdict === verdict).length;
  const number = content => html("td", { class: "number" }, content);
  const rows = tests.map(test => [
    `${test.task.title}: ${test.metric.heading}`, valueCell(test.values[first]), valueCell(test.values[second]),
    number(test.p === null ? "–" : test.adjusted < 0.001 ? "< 0.001" : test.adjusted.toFixed(3)),
    html("td", { class: "word" }, ["better", "worse"].includes(test.verdict) ? html("b", {}, test.verdict) : test.verdict),
  ]);
  answer("compare",
    html("p", {}, `${ours} is better than ${theirs} in ${count("better")} of ${tests.length} comparisons, and worse in ${count("worse")}.`),
    grid([["task and metric"], [ours, "number"], [theirs, "number"], ["adjusted p", "number"], ["the first is"]], rows),
    note("Paired t-tests at 5% that allow for runs sharing rows, Holm-adjusted over this table. Inconclusive does not mean " +
      "equal. The adjustment does not cover trying pair after pair."),
    [...new Set(tests.map(test => test.why).filter(Boolean))].map(why => note(`Note: ${why}.`)));
}

function adjustByHolm(tests) {
  let highest = 0;
  tests.toSorted((a, b) => a.p - b.p).forEach((test, at) => {
    test.adjusted = highest = Math.min(1, Math.max(highest, test.p * (tests.length - at)));
  });
}

function setUpQuestions() {
  for (const select of all("select[name=gap]")) select.append(...data.gaps.map(name => html("option", { value: name }, data.metrics[name].name)));
  for (const select of all("#compare select")) select.append(...data.methods.map(method => html("option", { value: method }, method)));
}
