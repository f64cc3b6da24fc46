// Choosing the model, and showing how far it has loaded.

import * as api from "./api.js";
import * as dom from "./dom.js";
import { byId, el, fill } from "./dom.js";

const select = byId("model");
let [models, shown] = [[], {}];

async function listModels() {
  models = await api.get("/models");
  const option = ({ name, downloaded, gigabytes }) =>
    el("option", { value: name }, shortName(name), !downloaded && ` (download ${gigabytes} GB)`);
  fill(select, models.map(option));
  select.value = shown.name;
}

const shortName = (name) => name.split(/[/\\]/).at(-1);

async function choose(name) {
  select.value = shown.name;
  const { downloaded, gigabytes, memory_gigabytes: memory } = models.find((one) => one.name === name);
  const needs = memory ? ` It needs about ${memory} GB of memory.` : "";
  const text = el("p", `${gigabytes} GB are fetched from huggingface.co.${needs}`);
  if (!downloaded && !(await dom.confirm(`Download ${name}?`, text, "Download"))) return;
  dom.notify("");
  showModel(await api.post("/models/choose", { name, download: !downloaded }));
}

export function showModel(state) {
  const { name, phase, done, total, error } = state;
  const isNews = name !== shown.name || phase !== shown.phase;
  shown = state;
  const amount = `${dom.formatSize(done)} of ${dom.formatSize(total)}`;
  const texts = {
    loading: `Loading ${shortName(name)}…`,
    downloading: `Downloading: ${amount}`,
    converting: `Preparing ${shortName(name)}…`,
  };
  const isCounted = phase === "downloading" || phase === "converting";
  const bar = el("progress", { "aria-label": "Model", value: isCounted && total > 0 && done / total });
  const retry = dom.button("", "Load it again", () => choose(name));
  if (isNews || isCounted) {
    fill(byId("model-state"), error ? retry : texts[phase] && [el("span", texts[phase]), bar]);
  }
  if (isNews && error) dom.notify(`${error} You can also choose another model below.`);
  if (isNews) dom.attempt(listModels);
}

// In a closed list, each arrow key is a change. So a choice by keys counts on Enter, or on leaving.
let isByKeys = false;
const settle = () => select.value !== shown.name && dom.attempt(() => choose(select.value));
select.addEventListener("pointerdown", () => (isByKeys = false));
select.addEventListener("keydown", ({ key }) => (isByKeys = key !== "Enter") || setTimeout(settle));
select.addEventListener("change", () => isByKeys || settle());
select.addEventListener("blur", () => isByKeys && settle());
