// Saving a run as a skill, and running one from a form.

import * as api from "./api.js";
import { notes } from "./content.js";
import * as dom from "./dom.js";
import { button, el } from "./dom.js";

const STATES = { approved: null, asks: ["Asks first", "doubt"], broken: ["Broken", "bad"] };

function field(label, value) {
  const input = el("input", { type: "text", value });
  return [el("label.field", el("span", label), input), input];
}

function form(submit, ...children) {
  const onkeydown = ({ key, target }) => key === "Enter" && target.type === "text" && submit.click();
  return el("div.form", { onkeydown }, children, el("div.row", submit));
}

const closeDialog = () => document.querySelector("dialog[open]")?.close();

export function saveSkill(run) {
  return dom.view("Save as a skill", async () => {
    const { values, steps, notes: texts } = await api.post("/skills", { run_id: run });
    const [named, name] = field("Its name, such as monthly-report", "");
    const boxes = Object.keys(values).map((key) => el("input", { type: "checkbox", checked: true, value: key }));
    const [added, more] = field("Other words that may vary, as in customer=Acme", "");
    async function save() {
      const chosen = boxes.filter((box) => box.checked).map((box) => [box.value, values[box.value]]);
      const own = more.value.split(";").filter((pair) => pair.trim());
      const pairs = own.map((pair) => pair.split(/=(.*)/, 2).map((part) => part.trim()));
      const slug = name.value.trim().toLowerCase().replace(/[^a-z0-9]+/g, "-");
      if (!slug) return name.focus();
      if (pairs.some(([, words]) => !words)) throw new Error("Write each as name=words, with ; between.");
      await api.post(`/skills/${slug}`, { run_id: run, values: Object.fromEntries([...chosen, ...pairs]) });
      closeDialog();
      dom.notify(`Saved. You find ${slug} under Skills.`, "note");
    }
    return form(
      button(".primary", "Save", save),
      el("p", "Its steps gave the same result again. They can now be repeated on new files."),
      named,
      boxes.map((box) => el("label", box, ` ${box.value} may vary. Here it was “${values[box.value]}”.`)),
      added,
      notes(texts),
      el("details", el("summary", "The steps"), el("pre.code", steps)),
    );
  });
}

function openSkill({ name, description, values, has_steps: hasSteps, problem, state }) {
  const fields = Object.entries(values).map(([key, value]) => [key, ...field(key, value)]);
  const key = crypto.randomUUID();
  async function run() {
    const chat = new URLSearchParams(location.hash.slice(1)).get("chat");
    const conversation = chat ?? (await api.post("/conversations")).name;
    const given = Object.fromEntries(fields.map(([name, , input]) => [name, input.value]));
    await api.post(`/skills/${encodeURIComponent(name)}/run`, { conversation, values: given }, { "Idempotency-Key": key });
    closeDialog();
    location.hash = `#chat=${conversation}`;
    api.announceChange();
  }
  const asks = `Its changes wait for your review, until you run “onbelay skills approve ${name}”.`;
  const about = [el("p", description), notes([problem, state === "asks" && asks].filter(Boolean))];
  if (problem) return dom.view(name, () => about);
  if (!hasSteps) return dom.view(name, () => [about, el("p.muted", "Ask for what it does, and the model reads it.")]);
  return dom.view(name, () => form(button(".primary", "Run", run), about, fields.map(([, label]) => label)));
}

export function drawSkill(skill) {
  const [label, tone] = STATES[skill.state] ?? [];
  const title = el("span.row", el("strong", skill.name), label && el(`span.tag.${tone}`, label));
  const content = el("span.stack", title, el("span.muted.clamped", skill.description));
  return button(".item.skill", content, () => openSkill(skill));
}
