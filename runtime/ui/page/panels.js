// The side panel: files, conversations, runs and memory.

import * as api from "./api.js";
import { describeFile } from "./changes.js";
import * as dom from "./dom.js";
import { button, byId, el } from "./dom.js";
import { filesPanel } from "./files.js";
import { drawSkill } from "./skills.js";
import { labelOf } from "./turn.js";

const PANELS = { files: filesPanel, chats: chatsPanel, runs: runsPanel, skills: skillsPanel, memory: memoryPanel };
const KINDS = { fact: "Fact", preference: "Preference", summary: "Summary of a run" };
const tabs = Object.keys(PANELS).map(byId);
let [current, drawn] = ["files", ""];

const link = (href, content) => el("a.item", { href }, content);

async function paged(empty, load) {
  const items = el("ul.list");
  async function addSome() {
    const [added, more] = await load(items.children.length);
    items.append(...added.map((children) => el("li", children)));
    return more;
  }
  const more = (await addSome()) && dom.moreButton("Show more", addSome);
  return items.children.length ? [items, more] : el("p.muted", empty);
}

function chatsPanel() {
  return paged("Your conversations about this folder will be here.", async () => {
    const chats = await api.get("/conversations");
    return [chats.map(({ name, title }) => link(`#chat=${name}`, el("span.clamped", title))), false];
  });
}

function runsPanel() {
  function draw(turn) {
    const [label, tone] = labelOf(turn);
    const files = turn.is_draft ? [] : turn.files.slice(0, 3);
    const rest = turn.file_count - files.length;
    return link(
      `#run=${turn.run_id}`,
      el(
        "span.stack",
        el("span.clamped", turn.goal),
        el("span.row", el(`span.tag.${tone}`, label), el("span.muted", dom.formatTime(turn.started))),
        files.map((file) => el("span.row.small", describeFile(file))),
        files.length > 0 && rest > 0 && el("span.muted", `and ${rest} more`),
      ),
    );
  }
  return paged("Each run will be here, with what it changed.", async (start) => {
    const { runs, more } = await api.get("/runs", { start });
    return [runs.map(draw), more];
  });
}

function skillsPanel() {
  const empty = "After a run that went right, choose “Save as a skill”, and repeat it from here.";
  return paged(empty, async () => [(await api.get("/skills")).map(drawSkill), false]);
}

function memoryPanel() {
  async function forget(note) {
    const warning = el("p.muted", "Summaries that drew on it go too. Earlier traces may still quote it.");
    if (!(await dom.confirm("Forget this?", [el("p", note.text), warning], "Forget it"))) return;
    await api.remove(`/notes/${note.id}`);
    await refreshPanel();
    byId("memory").focus();
  }
  const draw = (note) => [
    el(
      "span.stack.item",
      el("span.clamped", { title: note.text }, note.text),
      el("span.muted", KINDS[note.kind], note.everywhere && ", for every folder"),
    ),
    button(".quiet", "Forget", () => forget(note), { "aria-label": `Forget: ${note.text.slice(0, 60)}` }),
  ];
  return paged("Nothing yet. Say “Remember that …”, and it will be here.", async (start) => {
    const { notes, total } = await api.get("/notes", { start });
    return [notes.map(draw), start + notes.length < total];
  });
}

export async function refreshPanel() {
  const name = current;
  const content = await PANELS[name]().catch((error) => el("p.muted", error.message));
  const parts = [content].flat().filter(Boolean);
  const state = `${name}${name === "files" ? "" : parts[0].textContent}`;
  if (name !== current) return;
  if (state !== drawn) dom.fill(byId("panel"), parts);
  drawn = state;
  for (const one of byId("panel").querySelectorAll("a")) one.ariaCurrent = one.hash === location.hash;
}

function select(tab) {
  current = tab.id;
  for (const other of tabs) {
    other.ariaSelected = other === tab;
    other.tabIndex = other === tab ? 0 : -1;
  }
  byId("panel").setAttribute("aria-labelledby", tab.id);
}

export function showSide(isShown) {
  byId("menu").ariaExpanded = isShown;
  document.body.classList.toggle("side-shown", isShown);
}

export function startPanels() {
  tabs.forEach((tab, place) => {
    tab.addEventListener("click", () => {
      select(tab);
      refreshPanel();
    });
    tab.addEventListener("keydown", ({ key }) => {
      const next = tabs.at((place + ({ ArrowRight: 1, ArrowLeft: -1 }[key] ?? 0)) % tabs.length);
      if (next === tab) return;
      next.focus();
      next.click();
    });
  });
  byId("menu").addEventListener("click", () => showSide(byId("menu").ariaExpanded !== "true"));
  byId("panel").addEventListener("click", ({ target }) => target.closest("a, .at, .skill") && showSide(false));
  select(tabs[0]);
}
