// The server's token: asked for when it is needed, and tried before anything is sent with it.
import { request } from "./api.js";

const [form, input, problem] = ["token-form", "token", "token-problem"].map((id) => document.getElementById(id));
let token = "";
const waiting = [];

export const currentToken = () => token;

/** Resolves once the server has accepted a token. */
export function askForToken() {
  if (form.hidden) {
    form.hidden = false;
    input.focus();
  }
  return new Promise((resolve) => waiting.push(resolve));
}

/** The server's limits. Where it wants a token, `onWait` is called, and this waits for the user to give it. */
export async function limits(onWait) {
  for (;;) {
    try {
      return await request("/v1/page/limits", { token });
    } catch (error) {
      if (error.status !== 401) throw error;
      onWait?.();
      await askForToken();
    }
  }
}

/** What was typed, then what it was before a mail program or a word processor put quotes around it or curled its own. */
function readings(typed) {
  const bare = typed.replace(/[\p{Cc}\p{Cf}]/gu, "").trim();
  const straight = bare.replace(/[‘’]/g, "'").replace(/[“”„]/g, '"');
  return new Set([bare, straight, straight.replace(/^["'`«»\s]+|["'`«»\s]+$/g, "")]);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  problem.textContent = "";
  for (const reading of readings(input.value)) {
    try {
      await request("/v1/page/limits", { token: reading });
    } catch (error) {
      if (error.status === 401) continue;
      problem.textContent = `Error: ${error.message}`;
      return;
    }
    token = reading;
    form.hidden = true;
    input.value = "";
    for (const resolve of waiting.splice(0)) resolve();
    return;
  }
  problem.textContent = input.value.trim() ? "That token is wrong." : "Enter the token that the server was started with.";
  input.select();
});
