// Wires the inputs (files, a recording, live speech) to the server and the viewer.
import { saveFile, setChildren } from "../viewer/dom.js";
import { emotionTag, setLabels } from "../viewer/emotions.js";
import { count } from "../viewer/format.js";
import { Viewer } from "../viewer/viewer.js";
import { request } from "./api.js";
import { dropped, isTranscript, picked, sortOut } from "./files.js";
import { Takes } from "./takes.js";
import { askForToken, limits } from "./token.js";
import { Uploads } from "./uploads.js";

const $ = (id) => document.getElementById(id);
const viewer = new Viewer(document.querySelector("main"));
const uploads = new Uploads(viewer, actions);
const jobs = [];
const takes = new Takes(viewer, {
  onTake(job, live) {
    jobs.push(job);
    if (live) showActions(job);
    else send(job);
  },
  onSessionEnd: showActions,
});

function say(text, isError = false) {
  Object.assign($("status"), { textContent: text, className: isError ? "notice error" : "" });
}

/** An event's listener that clears the last message, and shows why `work` failed. */
const attempt = (work) => (event) => {
  say("");
  return work(event).catch((error) => say(`Error: ${error.message}`, true));
};

const streamOptions = () => ({ speakers: $("speakers").value || "auto", baseline: $("baseline").checked });

function send(job) {
  const track = $("track").value && !job.isTake ? { track: $("track").value } : {};
  uploads.add(job, new URLSearchParams({ ...streamOptions(), per_channel: $("per_channel").value, ...track }));
}

/** The transcript under Options. It is given to one recording only. */
function takeTranscript() {
  const [file] = $("transcript").files;
  $("transcript").value = "";
  return file;
}

function sendAgain(job, transcript) {
  send(Object.assign(job, { transcript: transcript ?? job.transcript }));
}

function actions(job, cancel) {
  const save = () => {
    saveFile(job.file, job.file.name);
    job.unsaved = false;
  };
  const { status, error } = job.recording;
  return [
    cancel ? ["Cancel", cancel] : !status && [error ? "Send again" : "Analyse again", () => sendAgain(job, takeTranscript())],
    job.isTake && ["Save the sound", save],
  ].filter(Boolean);
}

function showActions(job) {
  viewer.update(job.recording, { actions: actions(job) });
}

async function addFiles(found) {
  const shown = jobs.find((job) => job.recording === viewer.current);
  if (found.length === 1 && isTranscript(found[0]) && shown && !shown.recording.status) return sendAgain(shown, found[0].file);
  const suffixes = found.some(({ inFolder }) => inFolder) ? (await limits()).suffixes : [];
  const { recordings, skipped } = sortOut([...found, ...picked([takeTranscript()].filter(Boolean))], suffixes);
  const names = skipped.slice(0, 3).map(({ name }) => name).join(", ") + (skipped.length > 3 ? ", …" : "");
  const leftOut = skipped.length ? `Left out ${count(skipped.length, "file")}, being neither a recording nor named after one: ${names}` : "";
  if (!recordings.length) return say(`There are no recordings in that. ${leftOut}`, true);
  say(leftOut);
  const added = recordings.map(({ name, file, transcript }) => ({ recording: viewer.add({ file: name }), file, transcript }));
  jobs.push(...added);
  added.forEach(send);
  if (!takes.on) viewer.open(added.length === 1 ? added[0].recording : null);
}

$("choose").onclick = () => $("file").click();
$("choose-folder").onclick = () => $("folder").click();
$("file").onchange = $("folder").onchange = attempt(({ target }) => {
  const found = picked(target.files);
  target.value = "";
  return addFiles(found);
});
$("record").onclick = attempt(() => takes.start(null));
$("live").onclick = attempt(() => takes.start(streamOptions()));
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files") || event.target === $("transcript")) return;
    event.preventDefault();
    document.documentElement.classList.toggle("dragging", name === "dragover");
    if (name === "drop") attempt(async () => addFiles(await dropped(event.dataTransfer)))();
  });
}
// A take exists nowhere else.
addEventListener("beforeunload", (event) => (takes.on || jobs.some((job) => job.unsaved)) && event.preventDefault());

await attempt(async () => {
  const { labels, needs_token: needsToken } = await request("/health");
  setLabels(labels);
  setChildren($("labels"), "It knows", labels.map((label) => emotionTag(label)));
  if (needsToken) askForToken();
})();
