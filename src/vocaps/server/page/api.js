// Talking to the server.

const UNREACHABLE = "cannot reach the server: check that it is running, and try again";

/** `status` is the reply's, or 0 if there was none. */
export class ServerError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The JSON of a reply. XMLHttpRequest, because fetch cannot tell how far an upload has come. */
export function request(path, { token = "", body = null, onProgress, signal } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const xhr = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    xhr.open(body ? "POST" : "GET", path);
    // A header holds bytes, so a token in any script is sent as UTF-8.
    if (token) xhr.setRequestHeader("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`);
    if (onProgress) xhr.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    xhr.onloadend = () => {
      if (xhr.status === 200 && xhr.response) return resolve(xhr.response);
      const reason = xhr.status ? (xhr.response?.error ?? `the server answered with status ${xhr.status}`) : UNREACHABLE;
      reject(new ServerError(xhr.status, reason));
    };
    signal?.addEventListener("abort", () => xhr.abort());
    xhr.send(body);
  });
}
