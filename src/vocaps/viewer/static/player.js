// Plays a recording on its own clock. Its sound is a list of clips: one for all of it, or one for each moment.
import { h } from "./dom.js";

/** A clip's sound. It arrives as base64, and is kept as a Blob, which a browser may move to disk. */
export function clipBlob(clip) {
  if (!clip.blob) {
    const text = atob(clip.data);
    const bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    Object.assign(clip, { blob: new Blob([bytes], { type: clip.type }), data: null });
  }
  return clip.blob;
}

export const clipDuring = ({ sound = [] }, start, end) => sound.find((clip) => clip.end > start + 0.05 && clip.start < end);

/** `onChange` is called at every frame while it plays, and whenever anything else changes. */
export class Player {
  element = h("audio", { preload: "auto" });
  recording = null;
  time = 0;
  /** The segment or moment that was asked for, while it plays. */
  span = null;
  problem = "";
  #clip = null;
  #frame = 0;

  constructor(onChange) {
    this.onChange = onChange;
    for (const name of ["play", "pause", "timeupdate"]) this.element.addEventListener(name, () => this.#tick());
  }

  get playing() {
    return !this.element.paused;
  }

  load(recording) {
    this.pause();
    Object.assign(this, { recording, time: 0, problem: "" });
  }

  pause() {
    this.element.pause();
    this.span = null;
  }

  seek(time) {
    if (this.playing && clipDuring(this.recording, time, time + 0.1)) return this.#start(time, null);
    this.pause();
    this.time = time;
    this.onChange();
  }

  toggle() {
    if (this.playing) this.pause();
    else this.#start(clipDuring(this.recording, this.time, Infinity) ? this.time : 0, null);
  }

  /** Plays a segment or a moment to its end, or pauses if it is playing. */
  toggleSpan(recording, span) {
    if (this.span === span) return this.pause();
    this.recording = recording;
    this.#start(span.start, span);
  }

  #start(time, span) {
    const clip = clipDuring(this.recording, time, span?.end ?? Infinity);
    this.problem = clip || !this.recording.sound?.length ? "" : "The report has no sound for this part.";
    if (!clip) {
      this.pause();
      return this.seek(time);
    }
    if (clip !== this.#clip) {
      URL.revokeObjectURL(this.element.src);
      this.element.src = URL.createObjectURL(clipBlob(clip));
      this.#clip = clip;
    }
    Object.assign(this, { span, time: Math.max(time, clip.start) });
    this.element.currentTime = this.time - clip.start;
    this.element.play().catch((error) => {
      if (error.name === "AbortError") return; // Paused, or sent elsewhere, before it began.
      this.problem = "This browser cannot play the sound.";
      this.pause();
      this.onChange();
    });
    this.onChange();
  }

  #tick() {
    cancelAnimationFrame(this.#frame);
    if (this.playing) {
      if (this.element.readyState) this.time = this.#clip.start + this.element.currentTime;
      if (this.time >= this.span?.end) {
        this.time = this.span.end;
        this.pause();
      }
      this.#frame = requestAnimationFrame(() => this.#tick());
    } else {
      this.span = null;
    }
    this.onChange();
  }
}
