// Makes each download hold what is on the page: the methods that are shown, in the order in which they stand.

const wholeFiles = new Map(all("h3 .download").map(link => [link, { href: link.href, download: link.download, label: link.textContent }]));
const LEFT_OUT = "Some methods are left out; bold and the marks refer to all. ";

function setFile(link, text, extension) {
  const whole = wholeFiles.get(link), isDrawing = extension === "svg";
  link.href = text === null ? whole.href : `data:${isDrawing ? "image/svg+xml" : "text/plain"};charset=utf-8,${encodeURIComponent(text)}`;
  link.download = isDrawing ? whole.download.replace(/pdf$/, extension) : whole.download;
  link.textContent = isDrawing ? "SVG of the methods shown" : whole.label;
}

function updateTableFiles() {
  for (const { table, rows, order } of tables) {
    const shown = order.filter(at => !rows[at].hidden), isWhole = shown.length === rows.length && shown.every((row, at) => row === at);
    for (const link of all("h3 .download", table.closest(".tabular"))) {
      if (isWhole) { setFile(link, null); continue; }
      const bytes = Uint8Array.from(atob(wholeFiles.get(link).href.split(",")[1]), character => character.charCodeAt(0));
      const text = new TextDecoder().decode(bytes);
      setFile(link, link.download.endsWith(".csv") ? csvOf(text, shown) : latexOf(text, shown, shown.length < rows.length));
    }
  }
}

function csvOf(text, shown) {
  const [headings, ...rows] = text.match(/(?:"[^"]*"|[^"\n])+/g);
  return [headings, ...shown.map(at => rows[at])].join("\n");
}

// A wide table is cut into panels, and a long one into floats. Each tabular holds one panel's rows of one float.
function latexOf(text, shown, isCut) {
  const body = /(?<=^\\midrule\n)[^]*?(?=\n\\bottomrule$)/gm, tabulars = text.match(body).map(rows => rows.split("\n"));
  const panels = tabulars.length / text.match(/^\\caption/gm).length, length = tabulars[0].length;
  let number = 0;
  const rewritten = text.replace(body, () => {
    const panel = number % panels, start = length * Math.floor(number++ / panels);
    const rows = tabulars.filter((_, at) => at % panels === panel).flat();
    return shown.slice(start, start + length).map(at => rows[at]).join("\n");
  });
  return isCut ? rewritten.replace(/^\\end\{table\}/gm, end => `\\par ${LEFT_OUT}\n${end}`) : rewritten;
}

// The PDF was drawn with every method. In its place, a figure that lacks some is offered as it is drawn here.
function updateFigureFile(figure) {
  const chart = data.charts[figure.dataset.chart], link = figure.querySelector(".download");
  const lacksSome = chart.series.some(series => series.methods.some(method => hidden.has(method)));
  lacksSome ? setFile(link, new XMLSerializer().serializeToString(standalone(chart)), "svg") : setFile(link, null);
}

function standalone(chart) {
  const across = Math.min(chart.panels.length || 1, 3), row = 20, parts = [];
  let top = 0;
  for (let at = 0; at < (chart.panels.length || 1); at += across) {
    const panels = chart.panels.length ? chart.panels.slice(at, at + across) : [chart], drawings = panels.map(panel => drawingOf(panel, PANEL));
    parts.push(panels.map((panel, column) => svg("g", { transform: `translate(${column * PANEL} ${top + row})` },
      chart.panels.length ? svg("text", { x: 62, y: -4 }, panel.title) : null, drawings[column])));
    top += row + Math.max(...drawings.map(drawing => +drawing.getAttribute("height")));
  }
  const keyed = chart.series.filter(series => series.name && isShown(series));
  const key = keyed.map((series, at) => svg("g", { transform: `translate(10 ${top + at * row})` }, swatch(series), svg("text", { x: 36, y: 14 }, series.name)));
  const width = Math.max(across * PANEL, ...keyed.map(series => 50 + LETTER * series.name.length));
  return svg("svg", { width, height: top + keyed.length * row, "font-family": "sans-serif", "font-size": 12 }, parts, key);
}
