// Gives each long list a filter, an order and a way to the rest. Records are only ever read as text.
const FIRST_ROWS = 15;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A part is some items that fold together: a table's rows, or the pairs of one cause.
function part(box, holder, items, first) {
  const more = element("button", { type: "button", className: "more" });
  box.append(more);
  return { box, holder, items, first, more, texts: new Map(items.map((item) => [item, item.textContent.toLowerCase()])) };
}

function control(list, parts, ...extras) {
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter this list" });
  const count = element("span", { role: "status" });
  const total = parts.reduce((sum, one) => sum + one.items.length, 0);
  function show() {
    const words = filter.value.toLowerCase().split(/\s+/);
    let found = 0;
    for (const one of parts) {
      const heading = one.box.querySelector("h3")?.textContent.toLowerCase() ?? "";
      let matches = 0;
      for (const item of one.items) {
        item.hidden = !words.every((word) => one.texts.get(item).includes(word) || heading.includes(word));
        item.classList.toggle("folded", !item.hidden && ++matches > one.first && !one.isOpen);
      }
      one.more.hidden = matches <= one.first;
      one.more.textContent = one.isOpen ? "Show fewer" : `Show all ${matches.toLocaleString("en")}`;
      one.box.hidden = Boolean(heading) && !matches;
      found += matches;
    }
    count.textContent = found < total ? `${found} of ${total} match` : `${total} in all`;
  }
  for (const one of parts) one.more.onclick = () => { one.isOpen = !one.isOpen; show(); };
  filter.oninput = show;
  if (total > 3) list.before(element("div", { className: "controls" }, filter, ...extras, count));
  show();
  return (compare) => {
    for (const one of parts) one.holder.append(...one.items.sort(compare));
    show();
  };
}

function compareCells(one, other) {
  const [a, b] = [one, other].map((text) => (/^-?[\d,]*\.?\d+(\W|$)/.test(text) ? parseFloat(text.replaceAll(",", "")) : NaN));
  if (isNaN(a) !== isNaN(b)) return isNaN(a) ? 1 : -1;
  return a - b || one.localeCompare(other, "en", { numeric: true });
}

for (const table of document.querySelectorAll(".rows > table, table.dataframe")) {
  const body = table.tBodies[0], rows = [...body.rows];
  if (!rows.length) continue;
  const box = element("div", {});
  const scroller = table.closest(".rows") ?? table;
  scroller.before(box);
  box.append(scroller);
  const sort = control(box, [part(box, body, rows, FIRST_ROWS)]);
  const heads = [...table.tHead.rows[0].cells];
  table.classList.toggle("wordy", heads.length > 3 || rows.some((row) => [...row.cells].some((cell) => cell.textContent.length > 50)));
  heads.forEach((head, column) => {
    for (const row of rows) row.cells[column]?.setAttribute("data-heading", head.textContent);
    const button = element("button", { type: "button", title: "Sort by this column" }, ...head.childNodes);
    head.append(button);
    button.onclick = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      sort((one, other) => sign * compareCells(one.cells[column].textContent, other.cells[column].textContent));
    };
  });
}

for (const list of document.querySelectorAll(".pairs")) {
  const cards = [...list.querySelectorAll(".pair")], place = new Map(cards.map((card, at) => [card, at]));
  const parts = [...list.querySelectorAll(".section")].map((section) => {
    const own = [...section.querySelectorAll(".pair")], holder = element("div", {});
    own[0]?.before(holder);
    holder.append(...own);
    section.querySelector(".rest")?.remove();
    return part(section, holder, own, Number(section.dataset.first));
  });
  const orders = [["As listed", 0], ["Highest score first", -1], ["Lowest score first", 1]];
  const order = element("select", { ariaLabel: "Order" }, ...orders.map(([name, sign]) => new Option(name, sign)));
  const sort = control(list, parts, order);
  order.onchange = () =>
    sort((one, other) => order.value * (one.dataset.score - other.dataset.score) || place.get(one) - place.get(other));
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((folded) => (folded.open = true)));
