// Sending recordings to the server one after another, each once, and showing how far each has come.
import { clipBlob } from "../viewer/player.js";
import { request } from "./api.js";
import { currentToken, limits } from "./token.js";

const RETRY_MILLISECONDS = 1000;

/**
 * A job is { recording, file, transcript }: the viewer's recording, and what to send for it.
 * `actions(job, cancel)` gives its recording's buttons. `cancel` is passed while it is under way.
 */
export class Uploads {
  #queue = Promise.resolve();

  constructor(viewer, actions) {
    Object.assign(this, { viewer, actions });
  }

  add(job, options) {
    const stopper = new AbortController();
    const show = (changes) => stopper.signal.aborted || this.viewer.update(job.recording, changes);
    const finish = (changes) => {
      show({ status: null, progress: undefined, ...changes });
      show({ actions: this.actions(job) });
      stopper.abort();
    };
    const cancel = () => finish({ error: "cancelled" });
    show({ status: "Waiting", error: null, actions: this.actions(job, cancel) });
    this.#queue = this.#queue
      .then(() => this.#send(job, options, show, stopper.signal))
      .then(finish, (error) => finish({ error: error.message }));
  }

  async #send({ recording, file, transcript }, options, show, signal) {
    const body = new FormData();
    body.append("name", recording.file);
    body.append("file", file);
    if (transcript) body.append("transcript", transcript);
    const onProgress = (share) => show(share < 1 ? { status: "Uploading", progress: share } : { status: "Analysing", progress: null });
    for (;;) {
      signal.throwIfAborted();
      const { upload_bytes: most, busy } = await limits(() => show({ status: "Waiting for the token" }));
      if (file.size > most) throw new Error(`the file is larger than the server's limit of ${most / 1e6} MB`);
      // Otherwise a file that was moved since it was picked would pass for a lost connection.
      await file.slice(0, 1).arrayBuffer().catch(() => Promise.reject(new Error("the file has been moved or changed: choose it again")));
      try {
        if (!busy) return this.#result(await request(`/v1/page/recording?${options}`, { token: currentToken(), body, onProgress, signal }));
      } catch (error) {
        if (error.status !== 503) throw error;
      }
      show({ status: "Waiting for the server to finish other work", progress: undefined });
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    }
  }

  #result(described) {
    described.sound.forEach(clipBlob);
    return described;
  }
}
