// The sentences with which the report opens, for the methods that are shown and the reader's limit on the gap.

const READS = {
  "decides by it": "It decides by group, which the law forbids in some settings.",
  "as a feature": "It reads the group as a feature.",
  no: "It does not read the group.",
};
const meanOf = values => values.reduce((a, b) => a + b) / values.length;
const listed = names => new Intl.ListFormat("en-GB").format([...new Set(names)]);
const isSound = value => value && value.complete && !value.constant && !value.below_constant;

// Each method's means over some tasks. A method that is not sound on every one of them is left out.
function overTasks(tasks, metric) {
  const scored = tasks.filter(task => metric in task.metrics);
  return data.methods.flatMap((method, at) => {
    const values = scored.map(task => task.metrics[metric].values[at]);
    if (!values.length || !values.every(isSound)) return [];
    const distances = values.map(value => value.distance), mean = meanOf(values.map(value => value.value));
    return [{ method, at, text: mean.toFixed(Math.abs(mean) < 3 ? 3 : 1), distance: meanOf(distances), worst: Math.max(...distances) }];
  }).sort((a, b) => a.distance - b.distance);
}

function findingsOf(family, view) {
  const tasks = family.tasks.map(at => data.tasks[at]), isShown = one => !hidden.has(one.method);
  const gap = tasks.some(task => view.gap in task.metrics) ? view.gap : family.gap, by = `By ${listed(tasks.map(task => task.attribute))},`;
  const [scores, gaps] = [family.performance, gap].map(metric => overTasks(tasks, metric));
  const best = (ranked, metric) => {
    const shown = ranked.filter(isShown), first = shown.filter(one => one.distance - shown[0].distance < 1e-12);
    return first.length && `${listed(first.map(one => one.method))} ${first.length > 1 ? "have" : "has"} the best ${data.metrics[metric].heading}: ${first[0].text}.`;
  };
  const said = [best(scores, family.performance), best(gaps, gap) && `${by} ${best(gaps, gap)}`];
  if (family.performance && gap && view.limit !== "" && +view.limit >= 0) {
    const within = scores.filter(one => gaps.some(other => other.at === one.at && other.worst <= +view.limit));
    const left = within.filter(isShown), [leader] = left, inHiding = within.length - left.length;
    const bound = `${data.metrics[gap].name} within ${view.limit} of its ideal${tasks.length > 1 ? " on every task" : ""}`;
    const score = leader && `its ${data.metrics[family.performance].heading} is ${leader.text}`;
    said.unshift([
      !leader ? `${by} no useful method${hidden.size ? " that is shown" : ""} keeps ${bound}.`
        : left.length === 1 ? `${by} only ${leader.method} keeps ${bound}; ${score}.`
          : `${by} ${left.length} methods keep ${bound}. Of these ${leader.method} leads: ${score}.`,
      leader && READS[family.reads_group[leader.at]],
      leader && byOtherAttributes(tasks, leader.at, gap, +view.limit),
      inHiding && `Hidden methods that keep it: ${inHiding}.`,
    ].filter(Boolean).join(" "));
  }
  return said.some(Boolean) ? said.filter(Boolean) : ["No method here finished its runs and does better than a constant answer."];
}

function byOtherAttributes(tasks, method, gap, limit) {
  const others = data.tasks.filter(other => tasks.some(task => task.dataset === other.dataset && task.protocol === other.protocol));
  const beyond = others.filter(task => task.metrics[gap]?.values[method]?.distance > limit);
  return beyond.length && `It does not keep that limit by ${listed(beyond.map(task => task.attribute))}.`;
}
