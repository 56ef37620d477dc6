// The top moments of one recording or of many, by arousal or by an emotion.
import { h, icon, menu, setChildren } from "./dom.js";
import { emotionTag, isEmotional } from "./emotions.js";
import { clock, compareText, percent, trackName } from "./format.js";
import { clipDuring } from "./player.js";

const TOP = 10;
const [AROUSAL, ANY_EMOTION] = [Symbol("arousal"), Symbol("any emotion")];

function ranked(moments, by) {
  const wanted = ({ emotion }) => by === AROUSAL || (by === ANY_EMOTION ? isEmotional(emotion) : emotion === by);
  const value = ({ moment }) => (by === AROUSAL ? moment.arousal : moment.confidence);
  return moments.filter(({ moment }) => wanted(moment)).sort((a, b) => value(b) - value(a)).slice(0, TOP);
}

/** With `onOpen(recording, moment)`, each moment names its recording and leads to it. */
export class Moments {
  element = h("section", { class: "card moments", "aria-label": "Top moments" });
  #list = h("ol");
  #more = h("button", { class: "plain", onclick: () => this.element.classList.add("expanded") }, "Show more");
  #all = [];
  #by = null;
  #buttons = new Map();

  constructor(onPlay, onOpen) {
    Object.assign(this, { onPlay, onOpen });
  }

  show(recordings) {
    const all = recordings.flatMap((recording) => (recording.moments ?? []).map((moment) => ({ recording, moment })));
    if (all.length && all.length === this.#all.length && all.every(({ moment }, index) => moment === this.#all[index].moment)) return;
    this.#all = all;
    const emotions = [...new Set(all.map(({ moment }) => moment.emotion))].filter(isEmotional).sort(compareText);
    const choices = [
      all[0]?.moment.arousal != null && [AROUSAL, "arousal"],
      emotions.length > 1 && [ANY_EMOTION, "any emotion"],
      ...emotions.map((emotion) => [emotion, emotion]),
    ].filter(Boolean);
    this.element.hidden = !choices.length;
    const by = choices.some(([value]) => value === this.#by) ? this.#by : choices[0]?.[0];
    const choose = (value) => this.#rank((this.#by = value));
    setChildren(this.element, h("header", {}, h("h3", {}, "Top moments"), menu("Rank by", choices, by, choose)), this.#list, this.#more);
    this.#rank(by);
  }

  showPlaying(span) {
    for (const [moment, button] of this.#buttons) button.setAttribute("aria-pressed", moment === span);
  }

  #rank(by) {
    this.#buttons.clear();
    setChildren(this.#list, ranked(this.#all, by).map((one) => this.#row(one, by)));
  }

  #row({ recording, moment }, by) {
    const audible = clipDuring(recording, moment.start, moment.end);
    const label = `${audible ? "Play" : "Show"} the moment at ${clock(moment.start)}`;
    const onclick = () => (audible || !this.onOpen ? this.onPlay : this.onOpen)(recording, moment);
    const button = h("button", { class: "round", "aria-label": label, "aria-pressed": "false", onclick }, audible ? [icon("play"), icon("pause")] : icon("next"));
    this.#buttons.set(moment, button);
    const place = [h("time", {}, clock(moment.start)), " · ", h("bdi", {}, trackName(moment))];
    const open = (event) => {
      event.preventDefault();
      this.onOpen(recording, moment);
    };
    return h(
      "li",
      {},
      button,
      h("div", {}, emotionTag(moment.emotion), h("small", {}, by === AROUSAL ? `arousal ${moment.arousal.toFixed(2)}` : percent(moment.confidence))),
      h("small", {}, this.onOpen && h("a", { href: `#${recording.id}`, dir: "auto", onclick: open }, recording.file), h("span", {}, place)),
      moment.text && h("p", { dir: "auto" }, moment.text),
    );
  }
}
