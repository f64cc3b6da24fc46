// The folder's files: browsing, finding, looking into one, and adding some.

import * as api from "./api.js";
import { mention } from "./composer.js";
import { preview } from "./content.js";
import * as dom from "./dom.js";
import { button, el, fillLater } from "./dom.js";

let [folder, latestRequest] = ["", 0];
const list = el("div");
const search = el("input", {
  type: "search",
  placeholder: "Find a file",
  "aria-label": "Find a file",
  oninput: () => show(),
});
const picker = el("input", { type: "file", multiple: true, hidden: true, onchange: () => add([...picker.files]) });
export const addButton = button("", "Add", () => picker.click(), { "aria-label": "Add files" });
const panel = el("div", el("div.row.tools", search, addButton, picker), list);

export async function filesPanel() {
  await show();
  return panel;
}

function enter(path) {
  [folder, search.value] = [path, ""];
  return show().then(() => list.querySelector("button")?.focus());
}

async function show() {
  const [number, find] = [++latestRequest, search.value.trim()];
  const items = el("ul.list");
  async function addSome() {
    const query = { path: find ? "." : folder, find, start: items.children.length };
    const { files, more } = await api.get("/files", query);
    items.append(...files.map((file) => drawFile(file, find)));
    return more;
  }
  const loaded = el("div");
  await fillLater(loaded, async () => {
    const more = await addSome();
    const empty = find ? "No file has that in its name." : "No files here yet. Drop some in.";
    return [items, more && dom.moreButton("Show more", addSome), !items.children.length && el("p.muted", empty)];
  });
  const above = folder.split("/").slice(0, -1).join("/");
  const up = button(".quiet.up", `← ${folder}`, () => enter(above), { "aria-label": `Leave ${folder}` });
  // The same list is left in place, so that it keeps its focus and its further pages.
  const state = `${folder}/${find}/${loaded.textContent}`;
  if (number === latestRequest && list.dataset.state !== state) {
    list.dataset.state = state;
    dom.fill(list, folder && !find && up, loaded);
  }
}

function drawFile({ path, size }, isWhole) {
  const name = isWhole ? path : path.split("/").at(-1);
  const look = () => dom.view(path, async () => preview(await api.get("/files/preview", { path })));
  const open = size === null
    ? button(".item.folder", el("span.path", `${name}/`), () => enter(path))
    : button(".item", [el("span.path", name), el("span.muted", dom.formatSize(size))], look);
  const label = { "aria-label": `Point at ${path}`, title: "Put it in the message" };
  return el("li", open, button(".quiet.at", "@", () => mention(path), label));
}

async function add(files) {
  const [added, problems] = [[], []];
  for (const file of files) {
    dom.notify(`Adding ${file.name}…`, "note");
    try {
      if (file.size > 100e6) throw new Error("It is over 100 MB. Copy it into the folder yourself.");
      await file.slice(0, 1).arrayBuffer().catch(() => {
        throw new Error("It is a folder, or cannot be read. Drop single files.");
      });
      added.push((await api.upload(folder ? `${folder}/${file.name}` : file.name, file)).path);
    } catch (error) {
      problems.push(error.message.includes(file.name) ? error.message : `${file.name}: ${error.message}`);
    }
  }
  picker.value = "";
  const done = added.length ? [`Added ${added.join(", ")}.`] : [];
  dom.notify([...done, ...problems].join("\n"), problems.length ? "problem" : "note");
  api.announceChange();
}

export function acceptDrops() {
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") add([...event.dataTransfer.files]);
    });
  }
}
