// The arousal curve and the time axis. Both are drawn only for the window in view: { start, end, width }.
import { h, setChildren, svg } from "./dom.js";
import { clock } from "./format.js";

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400];
const TICK_PIXELS = 64;
const BIN_PIXELS = 7;
const BREAK_SECONDS = 10; // The curve does not bridge a longer pause.

export function drawAxis(element, { start, end, width }) {
  const step = TICK_SECONDS.find((seconds) => (seconds / (end - start)) * width >= TICK_PIXELS) ?? end - start;
  const ticks = [];
  for (let time = Math.ceil(start / step) * step; time < end; time += step) {
    const left = ((time - start) / (end - start)) * width;
    if (left < width - 0.6 * TICK_PIXELS) ticks.push(h("span", { "--left": `${left}px` }, clock(time)));
  }
  setChildren(element, ticks);
}

/** Phrases closer than `seconds` become one point, in runs that a long pause ends. */
function binned(phrases, seconds) {
  const runs = [];
  let last = null;
  for (const { start, end, arousal } of phrases) {
    const index = Math.floor(start / seconds);
    if (!last || start - last.end > Math.max(BREAK_SECONDS, 2 * seconds)) runs.push([]);
    if (last?.index !== index) runs.at(-1).push((last = { index, start, end, peak: 0, sum: 0, weight: 0 }));
    const weight = Math.max(end - start, 0.01);
    Object.assign(last, { end: Math.max(last.end, end), peak: Math.max(last.peak, arousal), sum: last.sum + weight * arousal, weight: last.weight + weight });
  }
  return runs.filter((run) => run.length);
}

/** The line is the mean. The area under it reaches the peaks, so that a short outburst shows in an hour. */
export function drawCurve(element, phrases, { start, end, width }) {
  const x = (time) => (((time - start) / (end - start)) * width).toFixed(1);
  const y = (arousal) => (100 - 100 * arousal).toFixed(1);
  const margin = Math.max(end - start, 3 * BREAK_SECONDS);
  const near = phrases.filter((phrase) => phrase.end > start - margin && phrase.start < end + margin);
  let [line, area] = ["", ""];
  for (const run of binned(near, (BIN_PIXELS * (end - start)) / width)) {
    const [first, last] = [run[0], run.at(-1)];
    const through = (value) => [
      `${x(first.start)},${y(value(first))}`,
      ...run.map((bin) => `${x((bin.start + bin.end) / 2)},${y(value(bin))}`),
      `${x(last.end)},${y(value(last))}`,
    ].join("L");
    line += `M${through((bin) => bin.sum / bin.weight)}`;
    area += `M${x(first.start)},100L${through((bin) => bin.peak)}V100Z`;
  }
  element.setAttribute("viewBox", `0 0 ${width} 100`);
  setChildren(element, svg("path", { class: "middle", d: `M0,50H${width}` }), svg("path", { class: "area", d: area }), svg("path", { class: "line", d: line }));
}
