// Starts the viewer on the results that a report holds.
import { setLabels } from "./emotions.js";
import { Viewer } from "./viewer.js";

const { labels, recordings } = JSON.parse(document.getElementById("results").textContent);
setLabels(labels);
const viewer = new Viewer(document.querySelector("main"));
for (const recording of recordings) viewer.add(recording);
viewer.route();
