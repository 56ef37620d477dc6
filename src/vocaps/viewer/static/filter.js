// Choosing segments by emotion, speaker and words. The emotions' buttons are the lanes' legend too.
import { h, menu, setChildren } from "./dom.js";
import { emotionTag } from "./emotions.js";
import { compareText, trackKey, trackName } from "./format.js";

const searchable = (text) => text.normalize("NFKC").toLowerCase();

export class Filter {
  track = null;
  #emotions = new Set();
  #words = "";
  #buttons = new Map();
  #tracks = new Map();

  constructor(onChange) {
    this.onChange = onChange;
    this.legend = h("div", { class: "legend", role: "group", "aria-label": "Filter by emotion" });
    this.speakers = h("span", { hidden: true });
    this.search = h("input", { type: "search", hidden: true, placeholder: "Search the words", "aria-label": "Search the words" });
    this.search.addEventListener("input", () => {
      this.#words = searchable(this.search.value.trim());
      onChange();
    });
  }

  get active() {
    return Boolean(this.#emotions.size || this.track || this.#words);
  }

  matches = (segment) =>
    (!this.#emotions.size || this.#emotions.has(segment.emotion)) &&
    (!this.track || this.track === trackKey(segment)) &&
    (!this.#words || searchable(segment.text ?? "").includes(this.#words));

  /** Offers the segment's emotion and speaker as choices. */
  add(segment) {
    const count = this.#button(segment.emotion).querySelector("small");
    count.textContent = Number(count.textContent) + 1;
    if (segment.text) this.search.hidden = false;
    if (this.#tracks.has(trackKey(segment))) return;
    this.#tracks.set(trackKey(segment), trackName(segment));
    const choices = [[null, "Everyone"], ...[...this.#tracks].sort((a, b) => compareText(a[1], b[1]))];
    const choose = (track) => {
      this.track = track;
      this.onChange();
    };
    setChildren(this.speakers, menu("Speaker", choices, this.track, choose)).hidden = this.#tracks.size < 2;
  }

  #button(emotion) {
    if (!this.#buttons.has(emotion)) {
      const onclick = ({ currentTarget }) => {
        if (!this.#emotions.delete(emotion)) this.#emotions.add(emotion);
        currentTarget.setAttribute("aria-pressed", this.#emotions.has(emotion));
        this.onChange();
      };
      const button = h("button", { class: "chip", "aria-pressed": "false", title: "Show only these segments", onclick }, emotionTag(emotion, h("small")));
      const after = [...this.legend.children].find((other) => compareText(other.querySelector("bdi").textContent, button.textContent) > 0);
      this.#buttons.set(emotion, this.legend.insertBefore(button, after ?? null));
    }
    return this.#buttons.get(emotion);
  }
}
