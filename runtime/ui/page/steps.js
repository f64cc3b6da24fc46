// What a run is doing and has done, in plain words, from its events.

import * as api from "./api.js";
import { el, fill } from "./dom.js";

const CALLS = {
  list_files: () => "Listing files",
  read_file: ({ path }) => `Reading ${path}`,
  search_files: ({ query }) => `Searching for “${query}”`,
  query_database: () => "Querying the tables",
  run_python: () => "Running a script in the sandbox",
  read_skill: ({ name }) => `Reading the skill ${name}`,
  expect_columns: ({ table }) => `Checking the columns of ${table}`,
  expect_text: ({ path }) => `Checking what ${path} says`,
  expect_same: ({ path }) => `Checking ${path}`,
  expect_header: ({ path }) => `Checking the header of ${path}`,
  expect_files: () => "Checking for new files",
  run_tests: () => "Running the tests",
  edit_file: ({ path }) => `Drafting a change to ${path}`,
  edit_table: ({ path }) => `Drafting a change to ${path}`,
  write_file: ({ path }) => `Drafting ${path}`,
  write_report: ({ path }) => `Drafting ${path}`,
  save_query: ({ path }) => `Drafting ${path}`,
};
const PHASES = {
  reading: () => "Reading",
  writing: () => "Working it out",
  mapping: ({ done, total }) => `Going through the files: ${done} of ${total}`,
  filling: ({ done, total }) => `Going through the rows: ${done} of ${total}`,
  converting: ({ done, total }) => `Converting a document: page ${done} of ${total}`,
};

function describe(event) {
  switch (event.type) {
    case "goal_restated":
      return [`Taken to mean: ${event.goal}`];
    case "goal_interpreted":
      return event.interpretation.meaning && [`Read as: ${event.interpretation.meaning}`];
    case "recalled":
      return [...event.notes.map((note) => `Recalled: ${note.text}`), ...event.problems];
    case "remembered":
      return [`Remembered: ${event.text}`];
    case "skill_chosen":
      return [`Using the skill ${event.skill.name}`];
    case "skill_dropped":
      return [`Going on without the skill: ${event.reason}`];
    case "handed_over":
      return ["Going on step by step"];
    case "escalated":
      return [`${event.model} takes over`];
    case "context_trimmed":
      return ["The model's window is full, so earlier steps are now a summary"];
    case "rejected":
      return [`Sent back to the model: ${event.error.message}`];
    case "apply_finished":
      return !event.error && ["Changes applied"];
  }
}

export class Steps {
  plan = el("ol.plan", { "aria-label": "Plan" });
  list = el("ul.steps", { "aria-label": "Steps" });
  activity = el("span");
  bar = el("progress", { "aria-label": "Progress", hidden: true });
  draft = el("p.draft");
  #seen = 0;
  #calls = new Map();
  #parts = new Map();
  #following = null;

  constructor(run) {
    this.run = run;
  }

  /** Until the run stops. After a lost connection, the next call goes on where this one was. */
  async follow() {
    if (this.#following) return false;
    this.#following = new AbortController();
    try {
      for await (const event of api.follow(this.run, this.#seen, this.#following.signal)) {
        if (event.type === "progress") this.#showProgress(event);
        else if (event.type !== "error") this.#add(event);
      }
      return true;
    } catch {
      return false;
    } finally {
      this.#following = null;
    }
  }

  leave() {
    this.#following?.abort();
  }

  #showProgress(progress) {
    fill(this.activity, progress.answer ? "Writing" : PHASES[progress.phase](progress));
    const isCounted = progress.phase !== "writing" && progress.total > 0;
    this.bar.hidden = !isCounted;
    if (isCounted) this.bar.value = progress.done / progress.total;
    if (progress.answer) fill(this.draft, progress.answer);
  }

  #add(event) {
    this.#seen += 1;
    this.bar.hidden = true;
    fill(this.activity, "Working");
    fill(this.draft);
    this.list.append(...(describe(event) || []).map((text) => el("li", text)));
    if (event.type === "planned") {
      const drawPart = ({ number, task }) => [number, this.#parts.get(number) ?? el("li", task)];
      this.#parts = new Map(event.parts.map(drawPart));
      fill(this.plan, [...this.#parts.values()]);
    } else if (event.type === "part_started" || event.type === "part_finished") {
      const state = event.type === "part_started" ? "now" : event.done ? "done" : "failed";
      this.#parts.get(event.part)?.setAttribute("data-state", state);
    } else if (event.type === "call_started") {
      const { tool_name: name, input } = event.call;
      const doing = (input.path || name !== "edit_table") && CALLS[name]?.(input);
      const code = input.sql ?? input.code;
      const item = el("li", doing || `Using ${name.replaceAll("_", " ")}`);
      fill(this.activity, item.textContent);
      if (typeof code === "string") item.append(el("code", code));
      this.#calls.set(event.call_id, item);
      this.list.append(item);
    } else if (event.type === "call_finished" && event.outcome.result.status === "error") {
      this.#calls.get(event.call_id)?.append(el("span.failure", event.outcome.result.message));
    }
  }
}
