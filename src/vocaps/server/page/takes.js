// Recording and going live. Whatever becomes of the server, a take is kept, to be played, saved and sent again.
import { clock } from "../viewer/format.js";
import { openSession } from "./live.js";
import { level, startMicrophone, wavFile } from "./microphone.js";
import { limits } from "./token.js";

const $ = (id) => document.getElementById(id);

function showControls(state) {
  $("record").disabled = $("live").disabled = state !== "idle";
  $("take").hidden = state !== "on";
  $("timer").textContent = clock(0);
}

/** A double click on Stop must not press whatever has taken its place. */
function ignoreSecondClick() {
  const ignore = (event) => {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignore, { capture: true, once: true });
}

export class Takes {
  #count = 0;
  /** Whether the microphone is on. */
  on = false;

  /** `onTake(job, live)` is called when a take's sound is complete, and `onSessionEnd(job)` when a live one's answers are. */
  constructor(viewer, { onTake, onSessionEnd }) {
    Object.assign(this, { viewer, onTake, onSessionEnd });
  }

  /** Records or, with the stream's options, goes live. */
  async start(liveOptions) {
    const chunks = [];
    let [send, microphone, samples] = [null, null, 0];
    showControls("starting");
    try {
      if (liveOptions) await limits(); // A refused WebSocket does not tell a wrong token from a stopped server.
      microphone = await startMicrophone((chunk) => {
        chunks.push(chunk);
        send?.(chunk);
        $("timer").textContent = clock((samples += chunk.length) / microphone.rate);
        $("level").value = level(chunk);
      });
    } catch (error) {
      showControls("idle");
      throw error;
    }
    const name = `${liveOptions ? "live" : "recording"}-${++this.#count}.wav`;
    const job = { recording: this.viewer.add({ file: name, status: liveOptions ? "Listening" : "Recording" }), unsaved: true, isTake: true };
    const stop = (status) => {
      if (job.file) return;
      this.on = false;
      microphone.stop();
      showControls("idle");
      job.file = wavFile(chunks.splice(0), microphone.rate, name);
      const duration = samples / microphone.rate;
      this.viewer.update(job.recording, { duration, status, sound: [{ start: 0, end: duration, blob: job.file }] });
      send?.("end");
      this.onTake(job, Boolean(liveOptions));
    };
    if (liveOptions) {
      send = openSession(this.viewer, job.recording, { ...liveOptions, rate: microphone.rate }, () => {
        stop(null);
        this.onSessionEnd(job);
      });
    }
    $("stop").onclick = () => {
      stop("Finishing");
      ignoreSecondClick();
      this.viewer.stage.focus({ preventScroll: true });
    };
    this.on = true;
    this.viewer.open(job.recording);
    showControls("on");
    $("stop").focus();
  }
}
