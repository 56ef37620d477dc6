// The segments as a list, with their text. It is one tab stop, and the arrow keys move within it.
import { h, watchScroll } from "./dom.js";
import { emotionTag } from "./emotions.js";
import { clock, length, percent, trackName, ratings } from "./format.js";

const STEPS = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };

/** `on` has `pick(segment)`, `step(places)` and `scroll(time)`. */
export class SegmentList {
  #rows = new Map();
  #selected = null;

  constructor(on) {
    this.on = on;
    this.element = h("ol", { class: "segments", role: "listbox", tabindex: 0, "aria-label": "Segments", onkeydown: (event) => this.#pressed(event) });
    this.scrollTo = watchScroll(this.element, "scrollTop", () => this.#scrolled());
  }

  get atEnd() {
    return this.element.scrollHeight - this.element.scrollTop - this.element.clientHeight < 8;
  }

  add(segment) {
    const { start, end, emotion, confidence, text } = segment;
    // Dragging over the words, to copy them, ends in a click too.
    const onclick = () => getSelection().isCollapsed && this.on.pick(segment);
    const row = h(
      "li",
      { id: `segment-${this.#rows.size}`, role: "option", "aria-selected": "false", onclick },
      h("time", {}, clock(start)),
      h("bdi", { class: "who" }, trackName(segment)),
      !emotion && ratings(segment) ? h("small", {}, ratings(segment)) : emotionTag(emotion, confidence != null && h("small", {}, percent(confidence))),
      h("small", { class: "length" }, length(end - start)),
      text && h("p", { dir: "auto" }, text),
    );
    this.#rows.set(segment, row);
    this.element.append(row);
  }

  filter(matches) {
    for (const [segment, row] of this.#rows) row.hidden = !matches(segment);
    this.scrollTo(this.element.scrollTop); // A shorter list has scrolled, and not by the user's hand.
  }

  select(segment) {
    this.#rows.get(this.#selected)?.setAttribute("aria-selected", "false");
    this.#rows.get(segment)?.setAttribute("aria-selected", "true");
    this.element.setAttribute("aria-activedescendant", this.#rows.get(segment)?.id ?? "");
    this.#selected = segment;
  }

  /** Scrolls the list, and not the page, so that the segment is in view; with `toTop`, so that it comes first. */
  reveal(segment, toTop = false) {
    const [row, { scrollTop, clientHeight }] = [this.#rows.get(segment), this.element];
    if (!row || row.hidden) return;
    if (toTop) this.scrollTo(row.offsetTop);
    else if (row.offsetTop < scrollTop || row.offsetTop + row.offsetHeight > scrollTop + clientHeight) {
      this.scrollTo(row.offsetTop - Math.max(0, clientHeight - row.offsetHeight) / 3);
    }
  }

  #scrolled() {
    for (const [segment, row] of this.#rows) {
      if (!row.hidden && row.offsetTop >= this.element.scrollTop) return this.on.scroll(segment.start);
    }
  }

  #pressed(event) {
    if (event.key in STEPS) this.on.step(STEPS[event.key]);
    else if (event.key === "Enter" && this.#selected) this.on.pick(this.#selected);
    else return;
    event.preventDefault();
  }
}
