// The page: what its address shows, and keeping that the same as the server has it.

import * as api from "./api.js";
import { setText, startComposer } from "./composer.js";
import { attempt, button, byId, el, fill, notify, plural, visible } from "./dom.js";
import { acceptDrops, addButton } from "./files.js";
import { showModel } from "./models.js";
import { refreshPanel, showSide, startPanels } from "./panels.js";
import { TurnView } from "./turn.js";

const POLL_MS = 1000;
const [thread, scroller] = [byId("thread"), byId("scroller")];
let views = new Map();
let [revision, latestRequest, outage, staysAtEnd] = [null, 0, "", true];

const addressed = (name) => new URLSearchParams(location.hash.slice(1)).get(name);
const lastView = () => [...views.values()].at(-1);
const beginChat = async () => `#chat=${(await api.post("/conversations")).name}`;

async function drawWelcome() {
  const suggestions = await api.get("/files/suggestions");
  const hint = suggestions.length
    ? "Ask about the files, or say what to change. Every change can be undone."
    : "This folder is empty. Drop some files here, or just ask.";
  return el(
    "div.welcome",
    el("h2", "What shall we do in this folder?"),
    el("p.muted", hint),
    suggestions.map((goal) => button(".suggestion", goal, () => setText(goal))),
  );
}

async function refreshThread() {
  const [number, run] = [++latestRequest, addressed("run")];
  const { turns, earlier } = run
    ? { turns: [await api.get(`/runs/${encodeURIComponent(run)}/turn`)] }
    : await api.get(`/conversations/${encodeURIComponent(addressed("chat"))}`);
  const welcome = !turns.length && (await drawWelcome());
  if (number !== latestRequest) return;
  const old = views;
  views = new Map(turns.map(({ run_id: id }) => [id, old.get(id) ?? new TurnView(id)]));
  for (const [id, view] of old) if (!views.has(id)) view.steps.leave();
  for (const turn of turns) views.get(turn.run_id).update(turn);
  const cut = earlier > 0 && el("p.muted", `${plural(earlier, "earlier turn")} can be found under Runs.`);
  const elements = [...views.values()].map((view) => view.element);
  if (welcome || old.size !== views.size || elements.some((element) => !element.isConnected)) {
    fill(thread, welcome, cut, elements);
  }
  const hint = run ? "Start a new chat" : "Ask, or say what to change. @ points at a file";
  byId("message").placeholder = lastView()?.awaited || hint;
}

const refresh = () => Promise.all([attempt(refreshThread), refreshPanel()]);

async function send(goal, key) {
  staysAtEnd = true;
  if (lastView()?.awaited) return lastView().answer(goal);
  if (addressed("run")) location.hash = await beginChat();
  const message = { goal, effort: byId("effort").value };
  await api.post(`/conversations/${addressed("chat")}`, message, { "Idempotency-Key": key });
  notify("");
  refresh();
}

/** Without a conversation in the address, the page shows the latest. */
async function openAddress() {
  const before = localStorage.token;
  notify("");
  // A key that was used before fails, but the token that it gave may still hold.
  await api.signIn().catch((error) => before || Promise.reject(error));
  if (!addressed("chat") && !addressed("run")) {
    const [latest] = await api.get("/conversations");
    history.replaceState(null, "", latest ? `#chat=${latest.name}` : await beginChat());
  }
  staysAtEnd = true;
  await poll(true);
}

/** The server counts its changes, so a second tab and a restored connection catch up. */
async function poll(isDue = false) {
  let status;
  try {
    status = await api.get("/status");
  } catch (error) {
    if (outage !== error.message) notify((outage = error.message));
    return;
  }
  if (outage) notify("");
  if (revision === null) showFolder(status);
  showModel(status.model);
  const hasChanged = isDue || outage || status.revision !== revision;
  [revision, outage] = [status.revision, ""];
  if (hasChanged) await refresh();
  else for (const view of views.values()) view.follow();
}

function showFolder({ workspace, read_only: readOnly, effort }) {
  const name = workspace.split(/[/\\]/).at(-1) || workspace;
  document.title = `${visible(name)} · onbelay`;
  fill(byId("folder"), el("span", { title: workspace }, name), readOnly && el("span.tag.plain", "Read-only"));
  byId("effort").value = sessionStorage.effort ?? effort;
  addButton.hidden = readOnly;
}

async function keepPolling() {
  if (!document.hidden && (addressed("chat") || addressed("run"))) await poll();
  setTimeout(keepPolling, POLL_MS);
}

function followTheEnd() {
  let top = 0;
  scroller.addEventListener("scroll", () => {
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 4;
    staysAtEnd = isAtEnd || (staysAtEnd && scroller.scrollTop >= top);
    top = scroller.scrollTop;
  });
  thread.addEventListener("click", ({ target }) => (staysAtEnd &&= !target.closest("summary, .more")));
  // A long result is shown from its start.
  const scroll = () => staysAtEnd && (scroller.scrollTop = (lastView()?.element.offsetTop ?? 0) - 16);
  new ResizeObserver(scroll).observe(thread);
}

addEventListener("hashchange", () => attempt(openAddress));
addEventListener("onbelay-change", () => poll(true));
addEventListener("focus", () => revision !== null && poll(true));
byId("effort").addEventListener("change", ({ target }) => (sessionStorage.effort = target.value));
byId("new").addEventListener("click", () =>
  attempt(async () => {
    location.hash = await beginChat();
    showSide(false);
    byId("message").focus();
  }),
);
setInterval(() => views.forEach((view) => view.tick()), 250);
startComposer(send);
acceptDrops();
followTheEnd();
startPanels();
attempt(openAddress);
keepPolling();
