// The server's HTTP API.

const LOST = "onbelay does not answer. If you have stopped it, start it again with `onbelay ui`.";

async function send(path, { headers, key = localStorage.token, ...options } = {}) {
  let response;
  try {
    headers = { Authorization: `Bearer ${key}`, ...headers };
    response = await fetch(path, { headers, cache: "no-store", ...options });
  } catch {
    throw Object.assign(new Error(LOST), { code: "lost" });
  }
  if (response.ok) return response;
  const fallback = { message: "Something went wrong. The terminal of onbelay says what." };
  const { error } = await response.json().catch(() => ({ error: fallback }));
  throw Object.assign(new Error(error.message), { code: error.code });
}

const read = async (path, options) => (await send(path, options)).json();
const withQuery = (path, query) => (query ? `${path}?${new URLSearchParams(query)}` : path);

export const get = (path, query) => read(withQuery(path, query));
export const remove = (path) => read(path, { method: "DELETE" });
export const upload = (path, body) => read(withQuery("/files", { path }), { method: "POST", body });

export function post(path, body = {}, headers = {}) {
  headers = { "Content-Type": "application/json", ...headers };
  return read(path, { method: "POST", headers, body: JSON.stringify(body) });
}

/** Trades the key in the address for the token, which this origin alone can read. */
export async function signIn() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key === null) return;
  history.replaceState(null, "", "/");
  localStorage.token = (await read("/sign-in", { method: "POST", key })).token;
}

/** A run's events after number `seen`, until it stops. EventSource could not send the token. */
export async function* follow(run, seen, signal) {
  const response = await send(`/runs/${run}/events`, { headers: { "Last-Event-ID": seen }, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

/** Tells the page that something has changed, so that it looks again. */
export const announceChange = () => dispatchEvent(new Event("onbelay-change"));
