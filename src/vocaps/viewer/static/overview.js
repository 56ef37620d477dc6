// All the recordings: their totals, a table that can be sorted, and the top moments across them.
import { actionButtons, notices, speakerTimes } from "./cards.js";
import { h, iconButton, menu, setChildren } from "./dom.js";
import { downloadMenu } from "./downloads.js";
import { timeBar, timeKey } from "./emotions.js";
import { compareText, count, length } from "./format.js";
import { Moments } from "./moments.js";
import { emotionShares, emotionTimes, verdict } from "./totals.js";

const PAGE_ROWS = 100;

/** Each order has a name, and gives the value that a recording is sorted by. Numbers start from the largest. */
function orders(recordings) {
  const emotions = emotionTimes(recordings.flatMap((one) => one.summary ?? [])).map(([emotion]) => emotion);
  const share = (emotion) => (one) => one.summary && (new Map(emotionShares(one.summary)).get(emotion) ?? 0);
  return new Map([
    ["name", (one) => one.file],
    ["length", (one) => one.duration],
    ...(recordings.some((one) => one.overall?.arousal != null) ? [["arousal", (one) => one.overall?.arousal]] : []),
    ...emotions.sort(compareText).map((emotion) => [`share of ${emotion}`, share(emotion)]),
  ]);
}

/** Those without a value, such as failures, come last either way. */
function sorted(recordings, value, reversed) {
  const compare = (a, b) => (typeof a === "string" ? compareText(a, b) : b - a) * (reversed ? -1 : 1);
  const pairs = recordings.map((recording) => [value(recording), recording]);
  pairs.sort(([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : compare(a, b)));
  return pairs.map(([, recording]) => recording);
}

export class Overview {
  #rows = new WeakMap();
  #order = "name";
  #reversed = false;
  #limit = PAGE_ROWS;
  #choices = "";

  constructor(recordings, player, onOpen) {
    Object.assign(this, { recordings, player });
    this.moments = new Moments((recording, moment) => player.toggleSpan(recording, moment), onOpen);
    for (const name of ["title", "actions", "totals", "sorting", "problem"]) this[name] = h("div", { class: name });
    this.list = h("ol", { class: "recordings", "aria-label": "Recordings" });
    this.more = h("button", { class: "plain", onclick: () => this.#set({ limit: this.#limit + 10 * PAGE_ROWS }) }, "Show more");
    const reverse = iconButton("reverse", "Reverse the order", () => this.#set({ reversed: !this.#reversed }));
    this.element = h(
      "article",
      { class: "overview" },
      h("header", { class: "heading" }, this.title, this.actions),
      this.totals,
      this.problem,
      h(
        "div",
        { class: "columns" },
        h("section", { class: "card" }, h("header", {}, h("h3", {}, "Recordings"), this.sorting, reverse), this.list, this.more),
        this.moments.element,
      ),
    );
  }

  /** Has the recording's row drawn anew at the next `refresh`. */
  forget(recording) {
    this.#rows.delete(recording);
  }

  refresh() {
    const { recordings } = this;
    const done = recordings.filter((one) => one.summary);
    const number = (test, words) => recordings.some(test) && `${recordings.filter(test).length} ${words}`;
    const facts = [
      length(done.reduce((sum, one) => sum + one.duration, 0)),
      number((one) => one.status, "to go"),
      number((one) => one.error, "failed"),
      number((one) => one.warnings?.length, "with warnings"),
    ];
    setChildren(this.title, h("h2", {}, count(recordings.length, "recording")), h("small", {}, facts.filter(Boolean).join(" · ")));
    if (!this.actions.querySelector("[open]")) setChildren(this.actions, downloadMenu(recordings, "recordings"));
    const times = emotionTimes(done.flatMap((one) => one.summary));
    setChildren(this.totals, times.length && h("section", { class: "card" }, h("h3", {}, "Time in each emotion"), timeBar(times), timeKey(times, 12)));
    this.#showRows();
    this.moments.show(done);
  }

  showTime() {
    this.moments.showPlaying(this.player.span);
    this.problem.textContent = this.player.problem;
  }

  #set({ order = this.#order, reversed = this.#reversed, limit = this.#limit }) {
    [this.#order, this.#reversed, this.#limit] = [order, reversed, limit];
    this.#showRows();
  }

  #showRows() {
    const all = orders(this.recordings);
    if (!all.has(this.#order)) this.#order = "name";
    const names = [...all.keys()];
    if (this.#choices !== (this.#choices = JSON.stringify(names))) {
      setChildren(this.sorting, menu("Sort by", names.map((name) => [name, name]), this.#order, (order) => this.#set({ order, reversed: false })));
    }
    const rows = sorted(this.recordings, all.get(this.#order), this.#reversed).slice(0, this.#limit).map((one) => this.#row(one));
    // Rows that stay are not touched, so that they keep the focus while others change.
    const kept = new Set(rows);
    for (const row of [...this.list.children]) if (!kept.has(row)) row.remove();
    rows.forEach((row, index) => this.list.children[index] === row || this.list.insertBefore(row, this.list.children[index] ?? null));
    this.more.hidden = this.recordings.length <= this.#limit;
  }

  #row(recording) {
    if (!this.#rows.has(recording)) {
      const { id, file, duration, overall, summary, error } = recording;
      const facts = [duration && length(duration), overall?.arousal != null && `arousal ${overall.arousal.toFixed(2)}`];
      const about = h("div", {}, h("a", { href: `#${id}`, dir: "auto" }, file), h("small", {}, facts.filter(Boolean).join(" · ")), summary && verdict(recording));
      const times = summary?.filter((one) => one.speech).map((one) => speakerTimes(one, 7));
      this.#rows.set(recording, h("li", {}, about, h("div", {}, times, notices(recording), error && h("div", { class: "actions" }, actionButtons(recording)))));
    }
    return this.#rows.get(recording);
  }
}
