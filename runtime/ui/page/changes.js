// A run's changes, file by file: diffs, grids, paragraphs and moves.

import * as api from "./api.js";
import { columnLetters, isNumber, notes, scrolling } from "./content.js";
import { button, el, fillLater, moreButton, plural } from "./dom.js";

const VERBS = { create: "New", edit: "Changed", delete: "Deleted", move: "Moved" };
const FILES_AT_ONCE = 100;
const OPEN_AT_FIRST = 3;

export const describeFile = ({ kind, path, target }) => [
  el(`span.tag.${kind}`, VERBS[kind]),
  el("span.path", path, kind === "move" && [el("span.muted", " → "), target]),
];

/** With `leftOut`, a set, each file has a box by which the user takes it out or puts it back. */
export function listChanges(run, files, leftOut, onChoice) {
  const list = el("ul.changes");
  function choose(chosen, isTaken) {
    for (const { path } of chosen) leftOut[isTaken ? "delete" : "add"](path);
    for (const box of list.querySelectorAll("input")) box.checked = !leftOut.has(box.value);
    onChoice();
  }
  function addSome() {
    const start = list.children.length;
    files.slice(start, start + FILES_AT_ONCE).forEach((file, index) => {
      const box = el("input", {
        type: "checkbox",
        value: file.path,
        checked: !leftOut?.has(file.path),
        "aria-label": `Accept ${file.path}`,
        onchange: () => choose([file], box.checked),
      });
      list.append(el("li", leftOut && files.length > 1 && box, showFile(run, file, start + index)));
    });
    return list.children.length < files.length;
  }
  const tick = (label, isTaken) => button(".quiet", label, () => choose(files, isTaken));
  const ticks = leftOut && files.length > 5 && el("div.row", tick("Tick all", true), tick("Tick none", false));
  return [ticks, list, addSome() && moreButton(`Show more of the ${plural(files.length, "file")}`, addSome)];
}

function showFile(run, file, place) {
  if (file.kind === "move") return el("div.moved", describeFile(file));
  const body = el("div.compared");
  const load = () => body.hasChildNodes() || fillLater(body, () => compare(run, file)).then(reveal);
  function reveal() {
    for (const grid of body.querySelectorAll(".scrolling")) {
      const cell = grid.querySelector("td.changed");
      if (cell) grid.scrollLeft = cell.offsetLeft + cell.offsetWidth - grid.clientWidth + 16;
    }
  }
  const open = place < OPEN_AT_FIRST && file.kind !== "delete";
  return el("details", { open, ontoggle: load }, el("summary", describeFile(file)), body);
}

async function compare(run, file) {
  const load = (start) => api.get(`/runs/${run}/change`, { path: file.path, start });
  const { form, picture, sheets, notes: texts } = await load(0);
  const drawn = sheets.map((sheet, place) => {
    const body = el(form === "table" ? "tbody" : "div");
    let [count, last] = [0, 0];
    function add(rows) {
      for (const row of rows) {
        if (count++ && row.new && row.number > last + 1) body.append(drawGap(form, sheet));
        last = row.new ? row.number : last;
        body.append(...DRAW[form](row, sheet, file.kind));
      }
      return count < sheet.total;
    }
    const more = async () => add((await load(count)).sheets[place].rows);
    const label = `Changes to ${file.path} ${sheet.title}`;
    return [
      el("p.summary", sheet.title && el("strong", sheet.title, ": "), sheet.summary),
      scrolling(label, form === "table" ? el("table", drawHead(sheet, file.kind), body) : body),
      add(sheet.rows) && moreButton("Show more rows", more),
    ];
  });
  return [notes(texts), picture && el("img.picture", { src: picture, alt: file.path }), drawn];
}

const drawGap = (form, sheet) =>
  form === "table"
    ? el("tr.gap", el("td", { colspan: sheet.columns.length + 1 }, "⋯"))
    : el("div.gap", "⋯");

const isSame = (row) => row.old && row.new && ![...row.old, ...row.new].some(([, is]) => is);
const mark = (tag, parts) => parts.map(([text, isChanged]) => (isChanged ? el(tag, text) : text));
const plain = (parts) => parts.map(([text]) => text).join("");

function drawHead({ columns }, kind) {
  const cells = columns.map(([old, now], place) => {
    const isNews = kind === "edit" && old !== now;
    const name = isNews ? [old && el("del", old), now && el("ins", now)] : now || old;
    return el("th", { scope: "col" }, now || old ? name : columnLetters(place));
  });
  return el("thead", el("tr", el("th.place", { scope: "col" }, "Row"), cells));
}

function drawCells(row, _, kind) {
  const state = row.old && row.new ? "" : row.new ? ".added" : ".removed";
  const cells = (row.new ?? row.old).map(([text, isChanged], place) => {
    const old = row.old?.[place][0];
    const number = isNumber(text || old) ? ".number" : "";
    if (state || !isChanged) return el(`td${number}`, text);
    return el(`td.changed${number}`, old && el("del", old), text && el("ins", text));
  });
  const sign = kind === "edit" && { ".added": "+ ", ".removed": "− " }[state];
  return [el(`tr${sign ? state : ""}`, el(`td.place${kind === "edit" && !isSame(row) ? ".differs" : ""}`, sign, row.number), cells)];
}

/** A line that is wholly new or gone has no words to pick out. */
function drawSides(row, draw) {
  if (isSame(row)) return [draw("same", "", plain(row.new))];
  const [old, now] = row.old && row.new
    ? [mark("del", row.old), mark("ins", row.new)]
    : [row.old, row.new].map((parts) => parts && [plain(parts)]);
  return [old && draw("removed", "−", old), now && draw("added", "+", now)].filter(Boolean);
}

const DRAW = {
  table: drawCells,
  text: (row) =>
    drawSides(row, (state, sign, parts) =>
      el(`div.line.${state}`, el("span.place", row.number), el("span", sign), el("span", parts)),
    ),
  paragraphs: (row) =>
    drawSides(row, (state, sign, parts) =>
      el(`div.line.paragraph.${state}`, el("span", sign), el("p", parts)),
    ),
};
