// One run in a conversation: its goal, its work, its result, and what it waits for.

import * as api from "./api.js";
import { describeFile, listChanges } from "./changes.js";
import { setText } from "./composer.js";
import { markdown, notes, preview } from "./content.js";
import * as dom from "./dom.js";
import { button, el, fill, fillLater, plural } from "./dom.js";
import { saveSkill } from "./skills.js";
import { Steps } from "./steps.js";

const EVIDENCE = {
  quote: (item) => `Quotation: ${item.source}`,
  query: () => "The query",
  rows: () => "The rows behind it",
  sum: () => "The calculation",
  file: (item) => `Read: ${item.source}`,
  search: (item) => `Search: ${item.source}`,
  code: () => "The script",
  call: (item) => `Call: ${item.source.split(" ")[0]}`,
  note: () => "From memory",
};
const ENDINGS = {
  gave_up: ["Not done", "Say it in other words, or point at the file with @."],
  no_progress: ["Not done", "Ask for a smaller part of it, or choose a stronger model."],
  limit: ["Stopped at a limit", "Or ask for a smaller part of it."],
  failed: ["It failed", ""],
  cancelled: ["Stopped", ""],
  unfinished: ["Not finished", "It was interrupted, or it goes on in another program."],
  needs_human: ["It needs you", ""],
};

export const isLive = (turn) => turn.status === "queued" || turn.status === "running";

/** Its state in a few words, and the class of their colour. */
export function labelOf(turn) {
  if (isLive(turn)) return ["Working", "plain"];
  if (turn.undone) return ["Undone", "plain"];
  if (turn.taken_back) return ["Partly undone", "plain"];
  if (turn.stale.length) return ["Out of date", "bad"];
  if (turn.approval) return ["Waits for your review", "waiting"];
  if (turn.question) return ["Waits for your answer", "waiting"];
  if (turn.is_partial) return ["Partly accepted", "plain"];
  if (turn.was_refused) return ["Refused", "plain"];
  if (turn.status === "done" && turn.skill) return [`Skill: ${turn.skill}`, "waiting"];
  if (turn.status === "done") return turn.checked ? ["Checked", "good"] : ["Not checked", "doubt"];
  return [ENDINGS[turn.status][0], turn.status === "cancelled" ? "plain" : "bad"];
}

const capitalise = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export class TurnView {
  element = el("article.turn");
  #shown = "";

  constructor(run) {
    this.run = run;
    this.steps = new Steps(run);
  }

  update(turn) {
    this.turn = turn;
    this.follow();
    // Drawing it anew would take away what the user has typed, ticked or opened.
    const state = JSON.stringify(isLive(turn) ? [turn.status, turn.said] : turn);
    if (state === this.#shown) return;
    const hadFocus = this.element.contains(document.activeElement);
    if (this.#shown && !isLive(turn)) fill(dom.byId("announcer"), labelOf(turn)[0]);
    this.#shown = state;
    const asked = [turn.goal, ...turn.said].map((text) => el("p.asked", text));
    fill(this.element, asked, isLive(turn) ? this.#drawWork() : this.#drawResult());
    if (hadFocus) dom.byId("message").focus();
  }

  /** It does nothing while it follows the run already. */
  async follow() {
    if (isLive(this.turn) && (await this.steps.follow())) api.announceChange();
  }

  /** What a message in the composer would be to this run, if it waits for one. */
  get awaited() {
    const { question, approval, stale } = this.turn;
    if (question) return "Answer the question";
    return approval?.takes_feedback && !stale.length && "Say what should be different in the draft";
  }

  tick() {
    const { seconds, as_of: asOf } = this.turn;
    if (isLive(this.turn)) fill(this.clock, dom.formatSeconds(seconds + Date.now() / 1000 - asOf));
  }

  async #send(action, body) {
    try {
      await api.post(`/runs/${this.run}/${action}`, body);
      dom.notify("");
    } catch (error) {
      if (error.code !== "not_waiting" && error.code !== "under_way") throw error;
      dom.notify("That was already settled, perhaps in another tab. This is how it stands.", "note");
    } finally {
      api.announceChange();
    }
  }

  #reply(action, body) {
    return this.#send(action, { ...body, wait_id: this.turn.wait_id, detach: true });
  }

  answer(text) {
    return this.#reply("answer", { answer: text });
  }

  #drawWork() {
    const { activity, bar, plan, list, draft } = this.steps;
    fill(activity, this.turn.status === "queued" ? "Waiting for the model" : "Working");
    const stop = button("", "Stop", () => {
      fill(stop, "Stopping…");
      return this.#send("cancel");
    });
    this.clock = el("span.muted.clock");
    this.tick();
    return [plan, list, draft, el("div.row.work", el("span.spinner"), activity, bar, this.clock, stop)];
  }

  #drawResult() {
    const { turn } = this;
    const left = turn.turns_left_out;
    return [
      turn.nodes.length > 0 && el("div.prose", markdown(turn.nodes)),
      turn.report && el("div.report", turn.report.split("\n").map(drawReportLine)),
      turn.approval && !turn.stale.length ? this.#drawApproval() : turn.question ? this.#drawQuestion() : this.#drawVerdict(),
      turn.problem && el("p.problem", { role: "alert" }, turn.problem),
      !turn.approval && turn.file_count > 0 && this.#drawFiles(),
      left > 0 && el("p.muted", `The model did not see ${plural(left, "earlier turn")} whole.`),
      turn.guidance.map((text) => el("p.muted", text)),
      this.#drawEvidence(),
      this.#drawFooter(),
    ];
  }

  #drawVerdict() {
    const { turn } = this;
    const [label, tone] = labelOf(turn);
    const mend = `Ask for the job in a message, or run “onbelay skills run ${turn.skill} --mend”.`;
    let why = [turn.reason, turn.skill && turn.status === "gave_up" ? mend : ENDINGS[turn.status]?.[1]].filter(Boolean).join("\n");
    if (turn.undone) why = "The files are as they were.";
    else if (turn.taken_back) why = "Files that were edited since were left alone.";
    else if (turn.stale.length) why = `${turn.stale.join(", ")} changed after the draft was made. Send the message again.`;
    else if (turn.is_partial) why = "Only the files that you accepted were changed.";
    else if (turn.was_refused) why = "The draft was not applied.";
    else if (turn.verdict) why = capitalise(turn.verdict.replace(/^[^:]*(: |$)/, ""));
    return el("p.verdict", el(`strong.tag.${tone}`, label), el("span", why));
  }

  #drawQuestion() {
    const choose = (choice) => button("", choice, () => this.answer(choice));
    return el(
      "div.card",
      el("p.question", this.turn.question),
      el("div.row", this.turn.choices.map(choose)),
      this.#drawReplyBox("Your answer", "Answer"),
    );
  }

  #drawReplyBox(label, action) {
    const input = el("input", { type: "text", "aria-label": label, placeholder: label });
    const send = button("", action, () => (input.value.trim() ? this.answer(input.value) : input.focus()));
    input.addEventListener("keydown", (key) => key.key === "Enter" && !key.isComposing && send.click());
    return el("div.row.reply", input, send);
  }

  #drawApproval() {
    const { approval, is_draft: isDraft } = this.turn;
    const isReview = isDraft && approval.paths.length > 0;
    const title = isReview ? "Review the draft" : `Allow ${approval.call.tool_name}?`;
    const refuse = button("", "Refuse", () => this.#reply("approve", { approve: false }));
    const body = el("div");
    let only = null;
    const accept = button(".primary", isReview ? "Accept" : "Allow", () =>
      this.#reply("approve", { approve: true, only }),
    );
    const loadDraft = async () => {
      const files = await api.get(`/runs/${this.run}/changes`);
      const [paths, leftOut] = [[...new Set(files.map((file) => file.path))], new Set()];
      const memo = `left-out-${this.run}`; // it outlasts a reload and a new draft
      const before = new Set(JSON.parse(sessionStorage[memo] ?? "[]"));
      for (const path of paths) if (before.has(path) && paths.length > 1) leftOut.add(path);
      function count() {
        sessionStorage[memo] = JSON.stringify([...leftOut]);
        only = leftOut.size ? paths.filter((path) => !leftOut.has(path)) : null;
        const all = paths.length > 1 ? "Accept all" : "Accept";
        fill(accept, only ? `Accept ${only.length} of ${plural(paths.length, "file")}` : all);
        accept.disabled = only?.length === 0;
      }
      count();
      return listChanges(this.run, files, leftOut, count);
    };
    accept.disabled = isReview; // until the draft shows
    if (isReview) fillLater(body, loadDraft);
    const feedback = this.#drawReplyBox("Or say what should be different", "Send back");
    const reasons = approval.reasons.map((reason) => el("li", `${capitalise(reason)}.`));
    return el(
      "section.card",
      { "aria-label": `${title}: ${this.turn.goal.slice(0, 60)}` },
      el("h2", title),
      isReview && el("p.muted", "Nothing is changed yet. You are asked because:"),
      el("ul.reasons", reasons),
      approval.preview && el("pre.text", approval.preview),
      notes(this.turn.notes),
      body,
      el("div.row.decision", accept, refuse, approval.takes_feedback && feedback),
    );
  }

  #drawFiles() {
    const { files, file_count: count, is_draft: isDraft, undone } = this.turn;
    const title = isDraft ? "The draft" : "The changes";
    const load = async () => listChanges(this.run, await api.get(`/runs/${this.run}/changes`));
    const pictures = files.filter((file) => file.kind === "create" && /\.(png|svg)$/i.test(file.path));
    const drawPicture = ({ path }) => {
      const place = el("div");
      fillLater(place, async () => {
        const { picture } = await api.get(`/runs/${this.run}/change`, { path });
        return picture && el("img.picture", { src: picture, alt: path });
      });
      return place;
    };
    return [
      !undone && !isDraft && pictures.map(drawPicture),
      el(
        "div.card.files",
        !this.turn.report && this.#listFiles(),
        el(
          "div.row",
          el("span.grow", `${plural(count, "file")} ${isDraft ? "in the draft" : undone ? "restored" : "changed"}`),
          button("", `See ${title.toLowerCase()}`, () => dom.view(title, load)),
          this.turn.can_undo && button("", "Undo", () => this.#undo()),
        ),
      ),
    ];
  }

  #listFiles() {
    const rest = this.turn.file_count - new Set(this.turn.files.map((file) => file.path)).size;
    const items = this.turn.files.map((file) => el("li", describeFile(file)));
    return el("ul.plain", items, rest > 0 && el("li.muted", `and ${rest} more`));
  }

  async #undo() {
    const intro = el("p", "These changes are taken back. Later edits are never overwritten.");
    if (!(await dom.confirm("Undo this run?", [intro, this.#listFiles()], "Undo it"))) return;
    try {
      await this.#send("undo");
    } catch (error) {
      if (error.code !== "not_undone") throw error;
      if (!(await dom.confirm("Not undone", el("p", error.message), "Restore the rest"))) return;
      const { restored, kept } = await api.post(`/runs/${this.run}/undo`, { keep_edits: true });
      dom.notify(`Restored ${plural(restored.length, "path")}. Left alone: ${kept.join(", ")}.`, "note");
      api.announceChange();
    }
  }

  #drawEvidence() {
    const { evidence, verdict, answer } = this.turn;
    const told = `${verdict} ${answer}`.toLowerCase();
    const isNews = (item) => item.kind === "caveat" && !told.includes(item.source.slice(0, -1).toLowerCase());
    const chips = evidence.map((item, number) => {
      const label = !item.source.startsWith("expect_") && EVIDENCE[item.kind]?.(item);
      const load = async () => [
        ["query", "rows", "code", "sum", "call"].includes(item.kind) && el("pre.code", item.source),
        preview(await api.get(`/runs/${this.run}/evidence/${number}`)),
      ];
      return label && button(".chip", label, () => dom.view(label, load));
    });
    return [
      notes(evidence.filter(isNews).map((item) => item.source)),
      chips.some(Boolean) && el("div.row", { role: "group", "aria-label": "Evidence" }, chips),
    ];
  }

  #drawFooter() {
    const { turn, steps } = this;
    const resume = () => this.#send("resume", { detach: true });
    const again = button("", "Edit the message", () => setText(turn.goal));
    const ontoggle = () => steps.follow();
    const summary = `${plural(turn.steps, "step")}, ${dom.formatSeconds(turn.seconds)}`;
    const trace = button(".quiet", "Open the trace", () => dom.view("Trace", () => this.#loadTrace()));
    return [
      el(
        "div.row",
        turn.can_save && button(".quiet.small", "Save as a skill", () => saveSkill(this.run)),
        turn.can_resume && button("", "Resume", resume),
        (turn.stale.length > 0 || !(turn.status === "done" || turn.wait_id || turn.is_partial)) && again,
      ),
      turn.steps > 0 && el("details.footer", { ontoggle }, el("summary", summary), steps.plan, steps.list, trace),
    ];
  }

  async #loadTrace() {
    const lines = el("pre.text");
    const load = async (prompts) => (await api.get(`/runs/${this.run}/trace`, { prompts })).join("\n");
    const box = el("input", { type: "checkbox", onchange: () => fillLater(lines, () => load(box.checked)) });
    fill(lines, await load(false));
    return [el("label", box, " With each prompt and raw reply"), lines];
  }
}

const drawReportLine = (line) =>
  el(/^\+( |$)/.test(line) ? "div.added" : /^-( |$)/.test(line) ? "div.removed" : "div", line);
