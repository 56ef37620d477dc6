// Saving the files that vocaps's Python writers made. Several recordings' rows are joined under one header.
import { h, icon, saveFile } from "./dom.js";

export function downloadMenu(recordings, stem) {
  const all = recordings.flatMap((recording) => recording.downloads ?? []);
  const kinds = new Map(all.filter((one) => recordings.length === 1 || one.joinable).map((one) => [one.suffix, one]));
  if (!kinds.size) return null;
  const buttons = [...kinds.values()].map(({ title, suffix, header }) => {
    const onclick = () => {
      saveFile(new Blob([header, ...all.filter((one) => one.suffix === suffix).map((one) => one.body)]), stem + suffix);
      details.open = false;
      details.firstChild.focus();
    };
    return h("button", { onclick }, title);
  });
  const onkeydown = ({ key }) => key === "Escape" && (details.open = false);
  const details = h("details", { class: "downloads", onkeydown }, h("summary", { class: "button" }, icon("download"), "Download"), h("div", {}, buttons));
  return details;
}

document.addEventListener("click", ({ target }) => {
  for (const details of document.querySelectorAll(".downloads[open]")) details.open = details.contains(target);
});
