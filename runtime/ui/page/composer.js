// The box in which the user types, with the names of files after an @.

import * as api from "./api.js";
import { attempt, byId, el, fill } from "./dom.js";

const MOST_NAMES = 8;
const [box, names] = [byId("message"), byId("names")];
let [chosen, latestRequest] = [0, 0];

const typedName = () => /(?:^|[\s(])@([^\s@"]*)$/.exec(box.value.slice(0, box.selectionStart))?.[1];

export function setText(text) {
  box.value = sessionStorage.message = text;
  box.focus();
}

/** Puts `@path` at the cursor, in place of a name that was begun there. */
export function mention(path) {
  const [begun, end] = [typedName(), box.selectionStart];
  const start = begun === undefined ? end : end - begun.length - 1;
  const gap = /\S$/.test(box.value.slice(0, start)) ? " " : "";
  box.setRangeText(`${gap}@${/\s/.test(path) ? `"${path}"` : path} `, start, end, "end");
  offer([]);
  setText(box.value);
}

function offer(paths) {
  const option = (path, place) =>
    el("li", { role: "option", id: `name-${place}`, "data-path": path }, path);
  fill(names, paths.map(option));
  names.hidden = !paths.length;
  highlight(0);
}

function highlight(place) {
  const options = [...names.children];
  chosen = (place + options.length) % options.length;
  options.forEach((option, index) => (option.ariaSelected = index === chosen));
  if (options.length) box.setAttribute("aria-activedescendant", options[chosen].id);
  else box.removeAttribute("aria-activedescendant");
}

async function findNames() {
  const [find, number] = [typedName(), ++latestRequest];
  const found = find === undefined ? null : await api.get("/files", { find }).catch(() => null);
  if (number === latestRequest) offer(found?.files.slice(0, MOST_NAMES).map((file) => file.path) ?? []);
}

function onKey(event) {
  if (event.isComposing) return;
  const pick = () => mention(names.children[chosen].dataset.path);
  const inList = {
    ArrowDown: () => highlight(chosen + 1),
    ArrowUp: () => highlight(chosen - 1),
    Escape: () => offer([]),
    Enter: pick,
    Tab: pick,
  };
  const action = (names.hidden ? { Enter: () => byId("send").click() } : inList)[event.key];
  if (action && !event.shiftKey) {
    event.preventDefault();
    action();
  }
}

/** `send` gets the text, and a key that stays the same until the text has got through. */
export function startComposer(send) {
  let isSending = false;
  async function submit() {
    const text = box.value.trim();
    if (sessionStorage.sent !== text) sessionStorage.sendKey = crypto.randomUUID();
    sessionStorage.sent = text;
    await send(text, sessionStorage.sendKey);
    delete sessionStorage.sent;
    if (box.value.trim() === text) setText("");
  }
  byId("composer").addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isSending || !box.value.trim()) return;
    isSending = true;
    await attempt(submit);
    isSending = false;
  });
  box.value = sessionStorage.message ?? "";
  box.addEventListener("keydown", onKey);
  box.addEventListener("blur", () => offer([]));
  box.addEventListener("input", () => {
    sessionStorage.message = box.value;
    findNames();
  });
  names.addEventListener("mousedown", (event) => {
    event.preventDefault();
    if (event.target.dataset.path) mention(event.target.dataset.path);
  });
}
