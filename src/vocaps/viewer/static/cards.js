// The small parts that say how a recording stands: its speakers' times, its scores, and what went wrong.
import { h } from "./dom.js";
import { emotionTag, look, timeBar, timeKey } from "./emotions.js";
import { length, percent, ratings, trackName } from "./format.js";
import { emotionTimes } from "./totals.js";

const MOST_SCORES = 8;

/** A speaker's time in each emotion, with the `most` longest in words. */
export function speakerTimes(summary, most) {
  const times = emotionTimes([summary]);
  const arousal = summary.arousal == null ? "" : ` · arousal ${summary.arousal.toFixed(2)}`;
  const heading = h("p", {}, h("bdi", {}, trackName(summary)), h("small", {}, summary.speech || times.length ? length(summary.speech) + arousal : "no speech"));
  return h("div", { class: "speaker" }, heading, timeBar(times), timeKey(times, most));
}

/** A result's likeliest labels, and its ratings. */
export function scoreBars(result) {
  const scores = Object.entries(result.scores).sort((a, b) => b[1] - a[1]).slice(0, MOST_SCORES);
  const rows = scores.map(([label, score]) => [
    h("dt", {}, emotionTag(label)),
    h("dd", {}, h("span", {}, h("i", { ...look(label), "--share": score })), h("small", {}, percent(score))),
  ]);
  return [h("dl", { class: "scores" }, rows), ratings(result) !== "" && h("small", {}, `${ratings(result)}, from 0 to 1`)];
}

/** The work under way on a recording, why it failed, and the audio that its result lacks. */
export function notices({ status, progress, error, warnings = [] }) {
  return [
    status && h("p", { class: "working" }, status, progress !== undefined && h("progress", { "aria-label": status, value: progress })),
    error && h("p", { class: "notice error", role: "alert" }, h("b", {}, "Error: "), error),
    warnings.map((warning) => h("p", { class: "notice" }, h("b", {}, "Warning: "), warning)),
  ];
}

export function actionButtons({ actions = [] }) {
  return actions.map(([label, onclick]) => h("button", { onclick }, label));
}
