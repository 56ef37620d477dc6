// A lane for each speaker or channel, over the arousal curve and the time axis, with zoom and a playhead.
import { drawAxis, drawCurve } from "./chart.js";
import { h, iconButton, oncePerFrame, svg, watchScroll } from "./dom.js";
import { emotionName, look } from "./emotions.js";
import { clock, compareText, trackKey, trackName } from "./format.js";

const NARROWEST_SECONDS = 5;
const WIDEST_PIXELS = 8e6; // Browsers cannot lay out much more.
const SEEK_SECONDS = { ArrowLeft: -5, ArrowRight: 5, PageDown: -60, PageUp: 60, Home: -Infinity, End: Infinity };

/** `on` has `pick(segment)`, `seek(time)` and `scroll(time)`. */
export class Lanes {
  #blocks = new Map();
  #tracks = new Map();
  #zoom = 1;
  #time = 0;
  #phrases = [];
  #duration = 1;
  #draw = oncePerFrame(() => this.#drawWindow());

  constructor(on) {
    this.on = on;
    this.names = h("div");
    this.lanes = h("div", { class: "lanes" });
    this.curveName = h("div", { class: "curve-name", title: "From calm, at the bottom, to agitated, at the top" }, "Arousal");
    this.curve = svg("svg", { class: "curve", preserveAspectRatio: "none" });
    this.axis = h("div", { class: "axis" });
    this.playhead = h("div", { class: "playhead" });
    this.window = h("div", { class: "window" }, this.curve, this.axis);
    this.sheet = h("div", { class: "sheet", onclick: (event) => this.#clicked(event) }, this.lanes, this.window, this.playhead);
    const slider = { role: "slider", tabindex: 0, "aria-label": "Position", "aria-valuemin": 0, onkeydown: (event) => this.#pressed(event) };
    this.scroller = h("div", { class: "scroller", ...slider, onscroll: this.#draw, onwheel: (event) => this.#wheeled(event) }, this.sheet);
    this.scrollTo = watchScroll(this.scroller, "scrollLeft", () => on.scroll(this.#view().start));
    this.element = h("div", { class: "timeline" }, h("div", { class: "names" }, this.names, this.curveName), this.scroller);
    this.zoomControls = h(
      "div",
      { class: "group" },
      iconButton("minus", "Zoom out", () => this.zoomBy(0.5)),
      iconButton("plus", "Zoom in", () => this.zoomBy(2)),
      h("button", { title: "Show the whole recording", onclick: () => this.zoomBy(0) }, "Fit"),
    );
    new ResizeObserver(this.#draw).observe(this.scroller);
  }

  add(segment) {
    const { start, end, emotion, text } = segment;
    const title = `${clock(start)} ${trackName(segment)}: ${emotionName(emotion)}${text ? `\n${text}` : ""}`;
    const attributes = { class: "block", ...look(emotion), "--start": start, "--end": end, title, onclick: () => this.on.pick(segment) };
    this.#blocks.set(segment, h("div", attributes, h("bdi", {}, emotionName(emotion))));
    this.#lane(segment).append(this.#blocks.get(segment));
  }

  setDuration(seconds) {
    this.#duration = Math.max(seconds, 0.1);
    this.sheet.style.setProperty("--duration", this.#duration);
    this.scroller.setAttribute("aria-valuemax", Math.round(seconds));
    this.#draw();
  }

  /** Null hides the curve, for a model that has no arousal. */
  setCurve(phrases) {
    this.#phrases = phrases ?? [];
    this.element.classList.toggle("no-curve", !phrases);
    this.#draw();
  }

  filter(matches) {
    for (const [segment, block] of this.#blocks) block.classList.toggle("dimmed", !matches(segment));
  }

  select(segment) {
    this.lanes.querySelector(".selected")?.classList.remove("selected");
    this.#blocks.get(segment)?.classList.add("selected");
  }

  setTime(time) {
    this.#time = time;
    this.playhead.style.left = `${100 * Math.min(time / this.#duration, 1)}%`;
    this.scroller.setAttribute("aria-valuenow", Math.floor(time));
    this.scroller.setAttribute("aria-valuetext", clock(time));
  }

  /** Scrolls so that `time` is in view, if it is not. */
  reveal(time) {
    const { start, end } = this.#view();
    if (time < start || time > end - 0.1 * (end - start)) this.#place(time, 0.15);
  }

  /** Zooms about `time`: by default the playhead if it is in view, or else the middle. */
  zoomBy(factor, time) {
    const { start, end, width } = this.#view();
    time ??= this.#time >= start && this.#time <= end ? this.#time : (start + end) / 2;
    this.#zoom = Math.max(1, Math.min(this.#zoom * factor, this.#duration / NARROWEST_SECONDS, WIDEST_PIXELS / width));
    this.sheet.style.width = `${100 * this.#zoom}%`;
    this.#place(time, (time - start) / (end - start));
    this.#draw();
  }

  #lane(segment) {
    const key = trackKey(segment);
    if (!this.#tracks.has(key)) {
      const name = trackName(segment);
      const order = `${segment.channel ?? ""} ${name}`;
      this.#tracks.set(key, { order, name: h("div", { title: name }, h("bdi", {}, name)), lane: h("div", { class: "lane" }) });
      const tracks = [...this.#tracks.values()].sort((a, b) => compareText(a.order, b.order));
      this.names.replaceChildren(...tracks.map((track) => track.name));
      this.lanes.replaceChildren(...tracks.map((track) => track.lane));
      this.element.classList.toggle("crowded", tracks.length > 5);
    }
    return this.#tracks.get(key).lane;
  }

  #view() {
    const width = this.scroller.clientWidth || 1;
    const seconds = this.#duration / this.#zoom;
    const start = (this.scroller.scrollLeft / width) * seconds;
    return { start, end: start + seconds, width };
  }

  /** Puts `time` at that share of the way across the view. */
  #place(time, share) {
    this.scrollTo(((time / this.#duration) * this.#zoom - share) * this.scroller.clientWidth);
  }

  #timeAt({ clientX }) {
    const { left, width } = this.sheet.getBoundingClientRect();
    return ((clientX - left) / width) * this.#duration;
  }

  #drawWindow() {
    const view = this.#view();
    this.window.style.width = `${view.width}px`;
    drawAxis(this.axis, view);
    drawCurve(this.curve, this.#phrases, view);
  }

  #clicked(event) {
    if (!event.target.closest(".block")) this.on.seek(this.#timeAt(event));
  }

  #pressed(event) {
    if (!(event.key in SEEK_SECONDS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.on.seek(Math.max(0, Math.min(this.#time + SEEK_SECONDS[event.key], this.#duration)));
  }

  // A pinch on a touchpad arrives as the wheel with Ctrl.
  #wheeled(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomBy(2 ** Math.max(-0.5, Math.min(-event.deltaY / 100, 0.5)), this.#timeAt(event));
  }
}
