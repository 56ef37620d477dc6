// One recording's screen. It keeps the lanes, the list, the scores and the player on the same segment.
import { actionButtons, notices, scoreBars, speakerTimes } from "./cards.js";
import { h, icon, iconButton, setChildren } from "./dom.js";
import { downloadMenu } from "./downloads.js";
import { emotionTag } from "./emotions.js";
import { Filter } from "./filter.js";
import { clock, count, length, trackKey, trackName, withoutSuffix, ratings } from "./format.js";
import { Lanes } from "./lanes.js";
import { SegmentList } from "./list.js";
import { Moments } from "./moments.js";
import { verdict } from "./totals.js";

const HANDS_OFF_MILLISECONDS = 4000; // After the user scrolls, playback leaves the view alone for this long.
const KEYS = "Space plays. N and P jump to the next and previous match. + and − zoom, as does Ctrl with the wheel.";

export class RecordingScreen {
  #shown = 0;
  #actions = null;
  #selected = null;
  #scrolledAt = -Infinity;

  constructor(recording, player) {
    Object.assign(this, { recording, player, segments: recording.segments });
    const [pick, step] = [(segment) => this.#pick(segment), (places) => this.#step(places)];
    this.lanes = new Lanes({ pick, seek: (time) => this.seek(time), scroll: (time) => this.#scrolled(() => this.list.reveal(this.#matchFrom(time), true)) });
    this.list = new SegmentList({ pick, step, scroll: (time) => this.#scrolled(() => this.lanes.reveal(time)) });
    this.filter = new Filter(() => this.#applyFilter());
    this.moments = new Moments((_, moment) => this.showMoment(moment, true));
    this.play = h("button", { class: "round primary", "aria-label": "Play", "aria-pressed": "false", onclick: () => player.toggle() }, icon("play"), icon("pause"));
    for (const name of ["title", "actions", "notices", "clock", "verdict", "problem", "matches", "speakers", "scores"]) this[name] = h("div", { class: name });
    for (const element of [this.problem, this.matches]) element.setAttribute("role", "status");
    const jumps = h("div", { class: "group" }, iconButton("previous", "Previous match", () => step(-1)), iconButton("next", "Next match", () => step(1)));
    this.results = h(
      "div",
      { class: "results" },
      h("section", { class: "card", "aria-label": "Timeline" }, h("header", {}, this.filter.legend, this.lanes.zoomControls), this.lanes.element),
      h(
        "div",
        { class: "columns" },
        h("div", {}, h("section", { class: "card list" }, h("header", {}, this.filter.speakers, this.filter.search, this.matches, jumps), this.list.element), h("small", { class: "keys" }, KEYS)),
        h("div", {}, h("section", { class: "card" }, h("h3", {}, "Time in each emotion"), this.speakers), this.moments.element, h("section", { class: "card" }, this.scores)),
      ),
    );
    this.bar = h("div", { class: "transport" }, this.play, this.clock, this.verdict, this.problem);
    this.element = h("article", { class: "recording" }, h("header", { class: "heading" }, this.title, this.actions), this.notices, this.bar, this.results);
  }

  /** Shows what has changed: an upload's progress, or a live session's new segments. */
  refresh() {
    const { recording, segments = [] } = this;
    const speakers = recording.summary?.filter((one) => one.speaker != null).length;
    const facts = [recording.duration && length(recording.duration), speakers && count(speakers, "speaker"), this.segments && count(segments.length, "segment")];
    setChildren(this.title, h("h2", { dir: "auto" }, recording.file), h("small", {}, facts.filter(Boolean).join(" · ")));
    // Buttons that were replaced at each step of an upload could not be pressed.
    if (this.#actions !== recording.actions) {
      this.#actions = recording.actions;
      setChildren(this.actions, actionButtons(recording), downloadMenu([recording], withoutSuffix(recording.file.split("/").at(-1))));
    }
    setChildren(this.notices, notices(recording));
    this.play.hidden = !recording.sound?.length;
    this.bar.hidden = this.play.hidden && !this.segments;
    this.results.hidden = !segments.length && !recording.now;
    if (this.segments) this.#showResults();
    this.showTime();
  }

  /** Follows the player. */
  showTime() {
    const { time, playing, span, problem } = this.player;
    const text = this.recording.sound?.length ? `${clock(time)} / ${clock(Math.round(this.recording.duration))}` : "";
    if (this.clock.textContent !== text) this.clock.textContent = text;
    if (this.problem.textContent !== problem) this.problem.textContent = problem;
    this.play.setAttribute("aria-pressed", playing);
    this.moments.showPlaying(span);
    this.lanes.setTime(time);
    if (!playing) return;
    const follow = performance.now() - this.#scrolledAt > HANDS_OFF_MILLISECONDS;
    if (follow) this.lanes.reveal(time);
    const heard = span || time < this.#selected?.end ? null : this.segments?.findLast((one) => one.start <= time && time < one.end);
    if (heard) this.#select(heard, follow);
  }

  seek(time) {
    this.#select(this.#matchFrom(time), true);
    this.#moveTo(time);
  }

  showMoment(moment, play) {
    const during = this.segments.filter((one) => one.end > moment.start && one.start < moment.end);
    this.#select(during.find((one) => trackKey(one) === trackKey(moment)) ?? during[0], true);
    if (play) this.#play(moment);
    else this.#moveTo(moment.start);
  }

  /** Does what the key stands for, and says whether it stood for anything. */
  press(key) {
    const action = {
      " ": this.play.hidden ? null : () => this.player.toggle(),
      n: () => this.#step(1),
      p: () => this.#step(-1),
      "+": () => this.lanes.zoomBy(2),
      "=": () => this.lanes.zoomBy(2),
      "-": () => this.lanes.zoomBy(0.5),
      0: () => this.lanes.zoomBy(0),
    }[key.toLowerCase()];
    action?.();
    return Boolean(action);
  }

  #showResults() {
    const { recording, segments, list } = this;
    const following = (recording.now || this.#shown) && list.atEnd;
    for (const segment of segments.slice(this.#shown)) for (const part of [this.lanes, list, this.filter]) part.add(segment);
    this.#shown = segments.length;
    this.lanes.setDuration(Math.max(recording.duration, segments.at(-1)?.end ?? 0));
    this.#applyFilter();
    if (following) list.scrollTo(list.element.scrollHeight);
    if (following && recording.now) this.lanes.reveal(recording.duration);
    const [when, what] = recording.now ? ["Now: ", h("b", {}, emotionTag(recording.now.emotion))] : ["Overall: ", verdict(recording)];
    setChildren(this.verdict, h("small", {}, when), what);
    setChildren(this.speakers, recording.summary.map((summary) => speakerTimes(summary))).parentNode.hidden = !segments.length;
    this.moments.show([recording]);
    this.#showScores();
  }

  #showScores() {
    const [segment, { now, overall }] = [this.#selected, this.recording];
    const [title, result] = segment ? [["Scores at ", clock(segment.start), " · ", h("bdi", {}, trackName(segment))], segment] : now ? ["Scores now", now] : ["Overall scores", overall];
    const back = segment && h("button", { class: "plain", onclick: () => this.#select(null) }, now ? "Show now" : "Show overall");
    setChildren(this.scores, h("header", {}, h("h3", {}, title), back), result?.emotion || ratings(result) ? scoreBars(result) : h("small", {}, result ? "No speech." : "None yet."));
  }

  #applyFilter() {
    const { matches, track } = this.filter;
    this.lanes.filter(matches);
    this.list.filter(matches);
    const { curve } = this.recording;
    const own = curve?.filter((phrase) => trackKey(phrase) === track);
    this.lanes.setCurve(own?.length ? own : curve);
    this.#showMatches();
  }

  #showMatches() {
    const matching = this.segments.filter(this.filter.matches);
    const place = matching.indexOf(this.#selected) + 1;
    const total = this.filter.active ? `${matching.length} matching` : count(matching.length, "segment");
    this.matches.textContent = place ? `${place} of ${total}` : total;
  }

  #matchFrom(time) {
    return this.segments.find((one) => one.end > time && this.filter.matches(one));
  }

  #scrolled(follow) {
    this.#scrolledAt = performance.now();
    follow();
  }

  #select(segment, reveal) {
    this.#selected = segment ?? null;
    this.lanes.select(segment);
    this.list.select(segment);
    if (reveal) this.list.reveal(segment);
    this.#showMatches();
    this.#showScores();
  }

  #moveTo(time) {
    this.#scrolledAt = -Infinity;
    this.lanes.reveal(time);
    this.player.seek(time);
  }

  #play(span) {
    this.#scrolledAt = -Infinity;
    this.lanes.reveal(span.start);
    this.player.toggleSpan(this.recording, span);
  }

  #pick(segment) {
    this.#select(segment, true);
    this.#play(segment);
  }

  /** Moves among the matching segments, from the selected one or else from the playhead. */
  #step(places) {
    const matching = this.segments?.filter(this.filter.matches) ?? [];
    if (!matching.length) return;
    let from = matching.indexOf(this.#selected);
    if (from < 0) from = matching.filter((one) => one.start < this.player.time).length - (places > 0 ? 1 : 0);
    const to = Math.abs(places) === 1 ? (from + places + matching.length) % matching.length : Math.max(0, Math.min(from + places, matching.length - 1));
    this.#select(matching[to], true);
    this.#moveTo(matching[to].start);
  }
}
