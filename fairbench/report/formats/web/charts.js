// Draws the charts of figures/chart.py as SVG, at the width at hand, without the methods that are hidden.

const PANEL = 420, MARKER = 9, LINE_WIDENING = 1.7, LETTER = 6.6, TEXT_LINE = 14, FEWEST_STEPS = 5.5, GREY = "#777";
const isShown = series => !series.methods.length || series.methods.some(method => !hidden.has(method));

function drawChart(figure, width) {
  const chart = data.charts[figure.dataset.chart];
  const panelWidth = chart.panels.length > 1 ? Math.min(width, PANEL) : width;
  const panels = chart.panels.map(panel => html("div", {}, html("h4", {}, panel.title), drawingOf(panel, panelWidth)));
  const drawn = panels.length ? html("div", { class: "panels" }, panels) : drawingOf(chart, width);
  figure.querySelector(".drawing").replaceChildren(drawn, key(chart));
}

// The chart without its hidden methods: their series, their points in a sweep, and their names down the side.
function inView(chart) {
  const isAName = series => chart.y.names && !series.name && series.methods.length === 1 && series.y.length === 1;
  const gone = chart.series.filter(series => isAName(series) && !isShown(series)).map(series => series.y[0]);
  const series = chart.series.filter(isShown).map(one => {
    const isKept = (_, at) => one.methods.length !== one.x.length || !hidden.has(one.methods[at]);
    const kept = Object.fromEntries(["x", "y", "x_spans", "y_spans", "sizes", "rings", "says"].map(name => [name, one[name].filter(isKept)]));
    // The last end of a bar moves up, and not down, if its own name is gone.
    const y = kept.y.map((place, at) => place === null ? null : place - gone.filter(other => other < place + (at ? 0.5 : 0)).length);
    return { ...one, ...kept, y: gone.length ? y : kept.y };
  });
  const names = chart.y.names?.filter((_, at) => !gone.includes(at));
  return names?.length === 0 ? { ...chart, series: [], y: { ...chart.y, names: [""] } } : { ...chart, series, y: { ...chart.y, names } };
}

function drawingOf(whole, width) {
  const chart = inView(whole), shown = chart.series;
  const names = (chart.y.names ?? []).map(name => inLines(name, Math.floor(0.45 * width / LETTER)));
  const left = names.length ? 10 + LETTER * Math.max(...names.flat().map(line => line.length)) : 62;
  const sideBySide = shown.filter(series => series.x_spans.length).length;
  const perName = Math.max(4 + TEXT_LINE * Math.max(...names.map(lines => lines.length)), Math.min(6 * sideBySide, 70));
  const top = 8, right = width - 14, bottom = top + (names.length ? names.length * perName : 0.66 * (right - left) + 40);
  const x = scale(chart.x, shown.flatMap(series => [...series.x, ...series.x_spans.flat()]), left, right);
  const yValues = shown.flatMap(series => [...series.y, ...series.y_spans.flat()]);
  const y = names.length ? scale(chart.y, [], top, bottom) : scale(chart.y, yValues, bottom, top);
  const line = (x1, y1, x2, y2, more) => svg("line", { x1, y1, x2, y2, stroke: "#eaeaea", ...more });
  const text = (content, atX, atY, more) => svg("text", { x: atX, y: atY, "text-anchor": "middle", ...more }, content);
  const height = bottom + 42, frame = { x: left, y: top, width: right - left, height: bottom - top };
  return svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": chart.title },
    x.ticks.map(tick => [line(x.at(tick), top, x.at(tick), bottom), text(x.label(tick), x.at(tick), bottom + 16)]),
    y.ticks.map(tick => [
      line(left, y.at(tick), right, y.at(tick)),
      (names[tick] ?? [y.label(tick)]).map((part, at, parts) =>
        text(part, left - 6, y.at(tick) + 4 + TEXT_LINE * (at - (parts.length - 1) / 2), { "text-anchor": "end" })),
    ]),
    svg("path", { d: `M${left} ${top}V${bottom}H${right}`, fill: "none", stroke: "#333" }),
    text(chart.x.label, Math.min((left + right) / 2, width - LETTER * chart.x.label.length / 2), bottom + 35),
    text(chart.y.label, 0, 0, { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }),
    chart.rules.map(rule => line(x.at(rule), top, x.at(rule), bottom, { stroke: GREY, "stroke-dasharray": "1.5 3" })),
    // An inner drawing cuts off the whiskers that run past the axes.
    svg("svg", { ...frame, viewBox: Object.values(frame).join(" ") },
      shown.map(series => band(series, x, y, chart.band_opacity)), shown.map(series => strokes(series, x, y))),
    shown.map(series => markers(series, x, y)));
}

function band(series, x, y, opacity) {
  if (!series.band.length || series.band.flat().includes(null)) return null;
  const edge = side => series.band.map((span, at) => `${x.at(series.x[at])},${y.at(span[side])}`);
  return svg("polygon", { class: "band", points: [...edge(0), ...edge(1).reverse()].join(" "), fill: series.colour, opacity });
}

function strokes(series, x, y) {
  const path = (points, more) => points.flat().includes(null) ? null : svg("polyline", {
    points: points.map(([a, b]) => `${x.at(a)},${y.at(b)}`).join(" "), fill: "none", stroke: series.colour, ...more,
  });
  const points = series.x.map((value, at) => [value, series.y[at]]);
  return [
    series.x_spans.map((span, at) => path(span.map(end => [end, series.y[at]]), { opacity: 0.4 })),
    series.y_spans.map((span, at) => path(span.map(end => [series.x[at], end]), { opacity: 0.4 })),
    series.line ? path(points.filter(point => !point.includes(null)), { ...lineStyle(series), "data-says": series.name }) : null,
  ];
}

function lineStyle(series) {
  const width = series.line * LINE_WIDENING;
  return { "stroke-width": width, "stroke-dasharray": series.dash.map(length => length * width).join(" ") || null };
}

function markers(series, x, y) {
  return series.x.map((value, at) => {
    const [a, b] = [value, series.y[at]], size = series.sizes[at] ?? 1;
    if (a === null || b === null || !size || !series.marker) return null;
    const says = series.says[at] ?? `${series.name}: ${+b.toPrecision(3)} after ${a.toLocaleString("en")}`;
    return svg("g", { transform: `translate(${x.at(a)} ${y.at(b)})`, tabindex: 0, role: "img", "aria-label": says, "data-says": says },
      svg("circle", { r: MARKER, fill: "white", "fill-opacity": 0, stroke: series.rings[at] ? GREY : null }), marker(series, size));
  });
}

function marker(series, size = 1) {
  const points = data.markers[series.marker].map(([a, b]) => `${a * size * MARKER},${-b * size * MARKER}`).join(" ");
  const style = { fill: series.hollow ? "white" : series.colour, stroke: series.colour, "stroke-width": series.hollow ? 1.5 : 0.5 };
  return svg("polygon", { points, ...style });
}

// A method's entry is a button, which hides it everywhere or shows it again.
function key(chart) {
  return html("div", { class: "key" }, chart.series.filter(series => series.name).map(series => {
    if (!series.methods.length) return html("span", {}, swatch(series), series.name);
    const state = { "aria-pressed": isShown(series), "data-methods": JSON.stringify(series.methods) };
    return html("button", state, swatch(series), html("span", {}, breakable(series.name)));
  }));
}

function swatch(series) {
  return svg("svg", { width: 30, height: 20, viewBox: "-15 -10 30 20" },
    series.line ? svg("line", { x1: -15, x2: 15, stroke: series.colour, ...lineStyle(series) }) : null,
    series.marker ? marker(series) : series.rings.length ? svg("circle", { r: MARKER - 1, fill: "none", stroke: GREY }) : null);
}

function scale(axis, values, from, to) {
  if (axis.names) {
    const at = value => from + (value + 0.5) / axis.names.length * (to - from);
    return { at, ticks: axis.names.map((_, place) => place), label: place => axis.names[place] };
  }
  const warp = axis.log ? Math.log10 : value => value;
  const known = values.filter(value => value !== null).map(warp).filter(Number.isFinite);
  const least = known.reduce((a, b) => Math.min(a, b), known[0] ?? 0), most = known.reduce((a, b) => Math.max(a, b), least);
  const room = 0.04 * (most - least) || 0.01;
  const [low, high] = axis.limits?.map(warp) ?? [least - room, most + room];
  const at = value => +(from + (warp(value) - low) / (high - low) * (to - from)).toFixed(1);
  const ticks = axis.log ? logTicks(low, high) : evenTicks(low, high, Math.max(Math.abs(to - from) / 55, FEWEST_STEPS));
  const label = value => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
  return { at, ticks, label };
}

function evenTicks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find(times => (high - low) / (power * times) <= most), first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step + 0);
}

function logTicks(low, high) {
  const powers = Array.from({ length: Math.ceil(high - low) + 2 }, (_, at) => 10 ** (Math.floor(low) + at));
  const ticks = powers.flatMap(power => (high - low < 1.5 ? [1, 2, 5] : [1]).map(times => times * power));
  return ticks.filter(tick => low <= Math.log10(tick) && Math.log10(tick) <= high);
}

function inLines(label, width) {
  const lines = [""];
  for (const piece of label.split(/(?<=[ +(=_:/-])/).flatMap(piece => piece.match(new RegExp(`.{1,${width}}`, "gsu")) ?? [])) {
    if (lines.at(-1) && (lines.at(-1) + piece).trimEnd().length > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines;
}
