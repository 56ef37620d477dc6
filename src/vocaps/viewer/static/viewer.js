// The viewer that both a report and the server's page show: an overview, and a screen for each recording.
//
// A recording is what viewer/data.py describes, plus `sound`; a failure has only `file` and `error`.
// The server's page adds `status` and `progress` while it works, `actions` as [label, function] pairs,
// and `now`, the latest update, while it is live.
import { h, icon, oncePerFrame, setChildren } from "./dom.js";
import { Overview } from "./overview.js";
import { Player } from "./player.js";
import { RecordingScreen } from "./recording.js";

export class Viewer {
  recordings = [];
  #screen = null;
  #lastId = 0;
  #overviewScroll = 0;
  #refreshOverview = oncePerFrame(() => this.#screen === this.overview && this.overview.refresh());

  constructor(root) {
    this.player = new Player(() => this.#screen?.showTime());
    this.overview = new Overview(this.recordings, this.player, (recording, moment) => {
      this.open(recording);
      this.#screen.showMoment(moment, false);
    });
    this.back = h("a", { class: "back", href: "#all", hidden: true }, icon("previous"), "All recordings");
    this.stage = h("div", { class: "stage", tabindex: -1 });
    root.append(this.back, this.stage, this.player.element);
    addEventListener("hashchange", () => this.route());
    addEventListener("keydown", (event) => this.#pressed(event));
  }

  /** The recording on the screen, if one is. */
  get current() {
    return this.#screen?.recording ?? null;
  }

  add(recording) {
    this.recordings.push(Object.assign(recording, { id: ++this.#lastId }));
    this.update(recording, {});
    return recording;
  }

  update(recording, changes) {
    Object.assign(recording, changes);
    this.overview.forget(recording);
    this.#refreshOverview();
    this.back.hidden = !this.current || this.recordings.length < 2;
    if (recording !== this.current) return;
    if (recording.segments === this.#screen.segments) this.#screen.refresh();
    else this.#show(recording);
  }

  /** Shows a recording or, without one, the overview. The browser's Back button leads to what was shown before. */
  open(recording) {
    this.#navigate(recording);
    location.hash = recording?.id ?? "all";
  }

  /** Shows what the address names. */
  route() {
    const named = this.recordings.find((one) => `#${one.id}` === location.hash);
    if (this.recordings.length) this.#navigate(named ?? (this.recordings.length === 1 ? this.recordings[0] : null));
  }

  #navigate(recording = null) {
    if (this.#screen && recording === this.current) return;
    if (this.#screen === this.overview) this.#overviewScroll = scrollY;
    const hadFocus = this.stage.contains(document.activeElement) || document.activeElement === this.back;
    this.#show(recording);
    scrollTo(0, recording ? 0 : this.#overviewScroll);
    if (hadFocus) this.stage.focus({ preventScroll: true });
  }

  #show(recording) {
    this.player.load(recording);
    this.#screen = recording ? new RecordingScreen(recording, this.player) : this.overview;
    this.back.hidden = !recording || this.recordings.length < 2;
    setChildren(this.stage, this.#screen.element);
    this.#screen.refresh();
  }

  #pressed(event) {
    const takesKey = event.key === " " ? "input, select, button, summary" : "input, select";
    if (!this.current || event.ctrlKey || event.metaKey || event.altKey || event.target.closest?.(takesKey)) return;
    if (this.#screen.press(event.key)) event.preventDefault();
  }
}
