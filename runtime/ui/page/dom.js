// Building elements. Every string becomes a text node here, and nothing ever parses HTML.

const UNSEEN = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** With control characters, and those that reorder text, made visible. */
export const visible = (text) =>
  String(text)
    .replaceAll("\r\n", "\n")
    .replace(UNSEEN, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);

const toNodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : visible(child)));

/** `el("p.note", {title: "…"}, "text", child)`. The attributes may be left out. */
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const given = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(given)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...toNodes(children));
  return element;
}

export const byId = (id) => document.getElementById(id);
export const fill = (element, ...children) => element.replaceChildren(...toNodes(children));

/** A button that takes no second press while `action` is under way, and shows its error. */
export function button(name, label, action, attributes = {}) {
  let isBusy = false;
  async function press() {
    if (isBusy) return;
    isBusy = true;
    await attempt(action);
    isBusy = false;
  }
  return el(`button${name}`, { type: "button", onclick: press, ...attributes }, label);
}

export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    const dialog = document.querySelector("dialog[open] .content");
    if (dialog) dialog.prepend(el("p.problem", { role: "alert" }, error.message));
    else notify(error.message);
  }
}

export function notify(text, kind = "problem") {
  const dismiss = button(".quiet", "Dismiss", () => notify(""));
  fill(byId("notice"), text && el(`p.${kind}`, el("span", text), dismiss));
}

/** Fills an element with what `load` gives, or with its error. */
export async function fillLater(element, load) {
  if (!element.hasChildNodes()) fill(element, el("p.muted", "Loading…"));
  try {
    fill(element, await load());
  } catch (error) {
    const again = button("", "Try again", () => fillLater(element, load));
    fill(element, el("p.problem", error.message, " ", again));
  }
}

function openDialog(name, title, ...children) {
  const close = button(".quiet", "Close", () => dialog.close());
  const dialog = el(
    `dialog${name}`,
    { "aria-label": title, onclose: () => dialog.remove() },
    el("div.bar", el("h2", title), close),
    children,
  );
  dialog.addEventListener("mousedown", ({ target }) => target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Shows what `load` gives in a large dialog. */
export async function view(title, load) {
  const content = el("div.content", { tabindex: 0, role: "region", "aria-label": "Content" });
  openDialog(".wide", title, content);
  await fillLater(content, load);
  content.querySelector("mark.quote")?.scrollIntoView({ block: "center" });
}

/** Resolves to whether the user agrees. */
export function confirm(title, content, yes) {
  return new Promise((resolve) => {
    const agree = button(".primary", yes, () => dialog.close("yes"));
    const dialog = openDialog("", title, el("div.content", content, el("div.row", agree)));
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}

/** A button that adds the next page to `list`, as long as `load` says that there is more. */
export function moreButton(label, load) {
  const more = button(".more", label, async () => (await load()) || more.remove());
  return more;
}

export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function formatSize(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  const size = bytes / 1000 ** power;
  return `${size.toFixed(power && size < 10 ? 1 : 0)} ${["B", "kB", "MB", "GB"][power]}`;
}

export function formatSeconds(seconds) {
  const whole = Math.max(Math.round(seconds), 0);
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const formatTime = (seconds) => TIME.format(seconds * 1000);
