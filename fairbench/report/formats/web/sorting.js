// A click on a heading sorts its table. In the address, sort-3=-2 means the fourth table, downwards by its third column.

const tables = all(".scroll > table").map(table => {
  const panels = table.parentNode.nextElementSibling?.matches(".on-paper") ? all("table", table.parentNode.nextElementSibling) : [];
  const copies = [table, ...panels].map(copy => ({ body: copy.tBodies[0], rows: [...copy.tBodies[0].rows] }));
  return { table, copies, rows: copies[0].rows, order: copies[0].rows.map((_, at) => at) };
});

function sortTables() {
  tables.forEach((one, number) => {
    const asked = address().get(`sort-${number}`) ?? "", sign = asked.startsWith("-") ? -1 : 1;
    const headings = [...one.table.tHead.rows[0].cells], heading = headings[Math.abs(parseInt(asked))];
    for (const other of headings) other.removeAttribute("aria-sort");
    heading?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const order = one.rows.map((_, at) => at);
    if (heading) order.sort((first, second) => compareCells(heading, one.rows[first], one.rows[second], sign));
    if (order.join() === one.order.join()) return;
    one.order = order;
    for (const { body, rows } of one.copies) body.append(...order.map(at => rows[at]));
  });
}

function compareCells(heading, first, second, sign) {
  const [a, b] = [first, second].map(row => row.cells[heading.cellIndex]);
  if (!heading.classList.contains("number")) return sign * a.textContent.localeCompare(b.textContent);
  const [x, y] = [a, b].map(cell => parseFloat(cell.dataset.value));
  return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);  // missing values stay last
}

addEventListener("click", ({ target }) => {
  const heading = target.closest("thead th button")?.closest("th");
  if (!heading) return;
  const number = tables.findIndex(({ table }) => table.contains(heading));
  choose({ [`sort-${number}`]: (heading.getAttribute("aria-sort") === "ascending" ? "-" : "") + heading.cellIndex });
});
