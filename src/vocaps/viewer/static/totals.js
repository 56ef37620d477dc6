// What a recording comes to: the time in each emotion, and the overall result in words.
import { h } from "./dom.js";
import { emotionTag } from "./emotions.js";
import { percent, ratings } from "./format.js";

const MOSTLY = 0.8; // An emotion with less of the speech than this does not describe the recording.

/** [emotion, seconds] over speakers' summaries, longest first. */
export function emotionTimes(summaries) {
  const totals = new Map();
  for (const [emotion, seconds] of summaries.flatMap((summary) => Object.entries(summary.seconds))) {
    if (seconds > 0) totals.set(emotion, (totals.get(emotion) ?? 0) + seconds);
  }
  return [...totals].sort((a, b) => b[1] - a[1]);
}

export function emotionShares(summaries) {
  const times = emotionTimes(summaries);
  const total = times.reduce((sum, [, seconds]) => sum + seconds, 0);
  return times.map(([emotion, seconds]) => [emotion, seconds / total]);
}

/** "anger", "mostly neutral" or "mixed", then the shares of the speech that this leaves unsaid. */
export function verdict({ summary, overall }) {
  const shares = emotionShares(summary);
  if (!shares.length && ratings(overall)) return h("span", { class: "verdict" }, h("b", {}, ratings(overall)));
  const tags = (some) => some.map(([emotion, share]) => emotionTag(emotion, h("small", {}, percent(share))));
  const [first, share] = shares[0] ?? [null, 1];
  let parts = [h("b", {}, "mixed"), tags(shares.slice(0, 3))];
  if (shares.length < 2) parts = [h("b", {}, emotionTag(first)), first && first === overall?.emotion && h("small", {}, `${percent(overall.confidence)} sure`)];
  else if (share >= MOSTLY) parts = [h("b", {}, "mostly ", h("bdi", {}, first)), tags(shares.slice(1, 3))];
  return h("span", { class: "verdict" }, parts.flat().flatMap((part) => [part, " "]));
}
