// How an emotion looks. Each has a pattern as well as a colour, and its name wherever there is room.
import { h } from "./dom.js";
import { length, percent } from "./format.js";

// The first six are Okabe and Ito's. With the patterns of emotions.css they make 108 looks, and a model has up to 100 labels.
const COLOURS = ["#d55e00", "#e6b000", "#0072b2", "#cc79a7", "#009e73", "#56b4e9", "#7b5cc4", "#96703a", "#b2183f", "#8fb31d", "#0f7f86", "#ee8f6b"];
const PATTERNS = 9;
const USUAL_ORDER = ["anger", "happiness", "sadness", "fear", "disgust", "surprise"];
const looks = new Map();
let ratingsOnly = false;

/** Gives each of a model's labels its look. The usual emotions look the same whatever the model. */
export function setLabels(labels) {
  const order = USUAL_ORDER.map((label) => (labels.includes(label) ? label : null));
  for (const label of labels.filter((one) => one !== "neutral" && !order.includes(one))) {
    order[order.includes(null) ? order.indexOf(null) : order.length] = label;
  }
  looks.clear();
  ratingsOnly = !labels.length;
  order.forEach((label, index) => {
    const pattern = (index + Math.floor(index / COLOURS.length)) % PATTERNS;
    if (label !== null) looks.set(label, { "--colour": COLOURS[index % COLOURS.length], "data-fill": pattern });
  });
}

/** The attributes that fill an element as `emotion`. "unsure" and no speech are only outlined. */
export const look = (emotion) => looks.get(emotion) ?? { "data-fill": emotion === "neutral" ? "neutral" : "none" };

/** False for "neutral", "unsure" and no speech. */
export const isEmotional = (emotion) => looks.has(emotion);

export const emotionName = (emotion) => emotion ?? (ratingsOnly ? "no label" : "no speech");

export function emotionTag(emotion, ...after) {
  return h("span", { class: "tag" }, h("i", look(emotion)), h("bdi", {}, emotionName(emotion)), after);
}

/** One bar, divided among [emotion, seconds] pairs. The emotions always come in one order, so that bars can be compared. */
export function timeBar(pairs) {
  const order = [...looks.keys(), "unsure", "neutral"];
  const times = [...pairs].sort(([a], [b]) => order.indexOf(a) - order.indexOf(b));
  const total = times.reduce((sum, [, seconds]) => sum + seconds, 0);
  const titles = times.map(([emotion, seconds]) => `${emotion} ${length(seconds)} (${percent(seconds / total)})`);
  const parts = times.map(([emotion, seconds], index) => h("i", { ...look(emotion), "--share": seconds / total, title: titles[index] }));
  return h("div", { class: "bar", role: "img", "aria-label": titles.join(", ") || emotionName(null) }, parts);
}

/** The times of a bar in words: the `most` longest. */
export function timeKey(times, most = Infinity) {
  const tags = times.slice(0, most).map(([emotion, seconds]) => emotionTag(emotion, h("small", {}, length(seconds))));
  return h("p", { class: "key" }, tags, times.length > most && h("small", {}, `and ${times.length - most} more`));
}
