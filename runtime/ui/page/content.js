// Markdown, tables, charts and the previews of files.

import { el, fill, button } from "./dom.js";

const TAGS = new Set(
  "p br hr em strong code pre blockquote ul ol li table thead tbody tr th td".split(" "),
);
const MOST_BARS = 40;

export function markdown(nodes) {
  return nodes.map((node) => {
    if (typeof node === "string") return node;
    if (node.table) return tableWithChart(node.table);
    const children = markdown(node.children ?? []);
    if (/^h\d$/.test(node.tag)) return el(`p.heading.${node.tag}`, children);
    return el(TAGS.has(node.tag) ? node.tag : "span", { value: node.value }, children);
  });
}

export const isNumber = (cell) => /^[-+−(]?\p{Sc}? ?\d[\d.,' ]*[%)]? ?\p{Sc}?$/u.test(cell);
const isPlainNumber = (cell) => /^-?\d+(\.\d+)?$/.test(cell);

/** What scrolls sideways has to be reachable from the keyboard. */
export const scrolling = (label, ...children) =>
  el("div.scrolling", { tabindex: 0, role: "group", "aria-label": label }, children);

export function columnLetters(place) {
  const letter = String.fromCharCode(65 + (place % 26));
  return place < 26 ? letter : columnLetters(Math.floor(place / 26) - 1) + letter;
}

/** With `numbered`, each row has its number in the file. */
function table({ rows, header, title }, numbered = false) {
  const width = Math.max(0, ...rows.map((row) => row.length));
  const body = rows.slice(header === null ? 0 : header + 1);
  const kinds = Array.from({ length: width }, (_, place) =>
    body.every((row) => !row[place] || isNumber(row[place])) ? ".number" : "",
  );
  const headings = kinds.map((kind, place) =>
    el(`th${kind}`, { scope: "col" }, rows[header]?.[place] || columnLetters(place)),
  );
  const drawn = rows.map((row, index) => {
    const cells = kinds.map((kind, place) => el(`td${kind}`, row[place]));
    return index !== header && el("tr", numbered && el("td.place", index + 1), cells);
  });
  const head = el("thead", el("tr", numbered && el("th.place", { scope: "col" }, "Row"), headings));
  return scrolling(title || "Table", el("table", head, el("tbody", drawn)));
}

/** A first column of labels, and any of amounts, can be seen as bars too. */
export function tableWithChart(rows) {
  const [header, ...body] = rows;
  const isAmount = (place) => place > 0 && body.every((row) => isPlainNumber(row[place]));
  const amounts = [...header.keys()].filter(isAmount);
  const grid = table({ rows, header: 0 });
  if (!amounts.length || body.length < 2 || body.length > MOST_BARS) return grid;
  const shown = el("div", grid);
  const toggle = button(".quiet", "Show as a chart", () => {
    const wantsChart = grid.isConnected;
    fill(shown, wantsChart ? amounts.map((place) => chart(header, body, place, amounts)) : grid);
    fill(toggle, `Show as a ${wantsChart ? "table" : "chart"}`);
  });
  return el("div.figure", shown, toggle);
}

function chart(header, body, place, amounts) {
  const values = body.map((row) => Number(row[place]));
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) - low || 1;
  const bars = body.map((row, index) => {
    const bar = el("span.length");
    bar.style.width = `${(100 * Math.abs(values[index])) / span}%`;
    bar.style.marginLeft = `${(100 * (Math.min(values[index], 0) - low)) / span}%`;
    const label = row.filter((_, column) => !amounts.includes(column)).join(", ");
    return [el("span", label), el("span", bar), el("span.number", row[place])];
  });
  return el("figure", el("figcaption", header[place]), el("div.chart", bars));
}

export const notes = (texts) => texts.map((text) => el("p.note", text));

export function preview({ path, notes: texts, sheets, picture, nodes, text }) {
  const [before, quote, after] = text;
  const drawn = sheets.map((sheet) => [
    sheet.title && el("h3", sheet.title),
    path ? table(sheet, true) : tableWithChart(sheet.rows),
  ]);
  const isEmpty = !(picture || nodes.length || text.join("") || sheets.some((s) => s.rows.length));
  return [
    notes(isEmpty ? [...texts, "It is empty."] : texts),
    drawn,
    picture && el("img.picture", { src: picture, alt: path }),
    nodes.length > 0 && el("div.prose", markdown(nodes)),
    text.join("") && el("pre.text", before, quote && el("mark.quote", quote), after),
  ];
}
