// Requests to the daemon.

export const PATIENCE_MS = 20000;

const token = new URLSearchParams(location.search).get("token") ?? "";

/**
 * @param {string} route With its query, if it has one.
 * @param {unknown} [body] Makes it a POST.
 */
export async function ask(route, body) {
  const address = new URL(route, location.href);
  address.searchParams.set("token", token);
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const options = { ...(body === undefined ? {} : post), signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(address, options).catch(() => {
    throw new Error("The daemon does not answer. This page goes on when it is back.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {unknown} error */
export const describe = (error) => (error instanceof Error ? error.message : String(error));
