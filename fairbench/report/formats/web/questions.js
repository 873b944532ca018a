// Answers the reader's two questions, from the numbers of questions.py.

const ALPHA = 0.05;
const field = id => document.getElementById(id);
const answer = (id, ...content) => field(id).querySelector(".answer").replaceChildren(html("div", {}, content));
const note = content => html("p", { class: "note" }, content);
const valueCell = value => html("td", { class: "number", tabindex: 0, "data-says": value.says }, value.text);

function grid(headings, rows) {
  const top = html("tr", {}, headings.map(([name, kind]) => html("th", { scope: "col", class: kind }, name)));
  const body = rows.map(([name, ...cells]) => html("tr", {}, html("th", { scope: "row" }, name), cells));
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, top), html("tbody", {}, body)));
}

function answerWithin() {
  const gap = field("gap-metric").value, limit = field("gap-limit").valueAsNumber;
  if (!gap) return answer("within", "No gap was measured.");
  if (!(limit >= 0)) return answer("within", "Give a limit of 0 or more.");
  const performance = data.headline.find(name => !data.metrics[name].gap);
  const rows = data.tasks.filter(task => gap in task.metrics).map(task => {
    const gaps = task.metrics[gap].values, scores = task.metrics[performance]?.values ?? {};
    const isSound = at => !gaps[at].constant && gaps[at].complete && !hidden.has(data.methods[at]);
    const left = Object.keys(gaps).filter(at => isSound(at) && gaps[at].distance <= limit);
    left.sort((a, b) => (scores[a] ?? gaps[a]).distance - (scores[b] ?? gaps[b]).distance);
    const named = left.map(at => html("div", { "data-left": at },
      data.methods[at] + (gaps[at].high !== null && gaps[at].high <= limit ? "" : " ?"),
      html("span", { class: "note" }, ` (${[scores[at]?.text, gaps[at].text].filter(Boolean).join(", ")})`)));
    return [task.title, html("td", {}, left.length ? named : "none")];
  });
  const figures = [performance, gap].filter(Boolean).map(name => data.metrics[name].heading).join(", ");
  answer("within", grid([["task"], [`methods left, best first (${figures})`]], rows),
    note("? has its mean within the limit, but not all of its 95% interval. Methods that give everyone the same answer, " +
      "or lack runs, are left out. Picking the best of many by these same test rows flatters it a little."),
    note(data.metrics[gap].definition));
}

function answerComparison() {
  const [first, second] = [field("first-method").value, field("second-method").value];
  const [ours, theirs] = [data.methods[first], data.methods[second]];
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
  const gaps = Object.keys(data.metrics).filter(name => data.metrics[name].gap);
  field("gap-metric").append(...gaps.map(name => html("option", { value: name }, data.metrics[name].heading)));
  field("gap-metric").value = data.headline.find(name => gaps.includes(name)) ?? "";
  ["first-method", "second-method"].forEach((id, side) => {
    field(id).append(...data.methods.map((method, at) => html("option", { value: at }, method)));
    field(id).value = data.opening[side];
  });
  field("within").addEventListener("input", answerWithin);
  field("compare").addEventListener("input", answerComparison);
  answerComparison();
}
