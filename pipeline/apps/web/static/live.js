// The live page: polls /status and /frame.jpg, and posts changes to /settings.

import { drawMap } from "./map.js";
import { $, loadImage, make, outline, pixelOf, post, removeButton, sizePicture } from "./shared.js";

const LAYERS = ["regions", "paths", "trails", "boxes", "ids", "zones", "legend", "map"];
const GROUND_NOTES = {
  measured: "Metres come from the calibration.",
  estimated: "Metres are estimated from the people in view.",
  image: "No floor is in view: not to scale.",
  moving: "The camera is off its view. Fix it in place, or calibrate again.",
};
const NO_GROUND_NOTE = "Learning the ground plane from the first people seen.";
const STATUS_INTERVAL_MS = 120;
const IDLE_INTERVAL_MS = 1000; // while the tab is hidden, or the run has ended
const FRAME_RETRY_MS = 500;

let settings = null; // as of the latest status
let sketch = null; // the shape being drawn: its kind ("zones" or "lines") and its points
let listedShapes = ""; // the JSON of what #places lists

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Asks for a change of settings, shows any refusal, and returns whether it was accepted. */
async function change(changes) {
  let problem = "";
  try {
    await post("/settings", changes);
  } catch (error) {
    problem = error.message;
  }
  $("problem").textContent = problem;
  $("problem").hidden = !problem;
  return !problem;
}

// Showing the status

function showStatus(status) {
  const { overlay } = status.settings;
  const isFirst = !settings;
  settings = status.settings;
  if (isFirst) {
    sizePicture(...status.size_px);
    $("horizon").value = overlay.horizon_s;
    $("probability").value = overlay.probability;
  }
  showState(status.state);
  $("source").textContent = status.source;
  $("horizon-value").textContent = `${overlay.horizon_s.toFixed(1)} s`;
  for (const layer of LAYERS) $(`layer-${layer}`).setAttribute("aria-pressed", overlay[layer]);
  $("trouble").textContent = status.trouble ?? "";
  $("trouble").hidden = !status.trouble;
  showFigures(status);
  showMap(status);
  showPlaces(status.places ?? []);
}

function showState(state) {
  $("state").textContent = state;
  $("state").dataset.state = state;
}

function showFigure(id, value, digits = 0, unit = "") {
  $(id).textContent = value == null ? "–" : value.toFixed(digits) + unit;
}

function showFigures({ people, fps, delay_ms, scores }) {
  showFigure("people", people);
  showFigure("fps", fps, 1);
  showFigure("delay", delay_ms, 0, " ms");
  showFigure("error", scores?.fde_m, 2, " m");
  showFigure("straight", scores?.constant_velocity_fde_m, 2, " m");
  showFigure("coverage", scores && 100 * scores.cover90, 0, "%");
}

function showMap(status) {
  const spacingM = drawMap($("map"), status.map, settings.overlay, status.places);
  let note = GROUND_NOTES[status.ground] ?? NO_GROUND_NOTE;
  if (status.misfit) note = `With this calibration, ${status.misfit}.`;
  if (spacingM && status.ground !== "image") note += ` ${spacingM} m grid.`;
  $("ground").textContent = note;
}

function showPlaces(places) {
  const shapesOf = (kind) => settings[kind].map(({ name }) => ({ kind, name }));
  const shapes = [...shapesOf("zones"), ...shapesOf("lines")];
  // Rebuilt only when the shapes change, so that a button is not replaced in the middle of a click.
  if (JSON.stringify(shapes) !== listedShapes) {
    listedShapes = JSON.stringify(shapes);
    $("places").replaceChildren(...shapes.map(placeRow));
  }
  shapes.forEach(({ kind, name }, index) => {
    const place = places.find((each) => each.name === name);
    const count = $("places").children[index].children[1];
    count.textContent = place ? countText(place, kind) : "";
    count.className = place?.warning ? "problem" : "muted";
  });
}

function placeRow({ kind, name }) {
  const remove = () => change({ [kind]: settings[kind].filter((shape) => shape.name !== name) });
  return make("li", {}, make("span", {}, name), make("span"), removeButton(name, remove));
}

function countText(place, kind) {
  if (place.people === null) return "not known";
  const count = `${place.people} ${kind === "zones" ? "inside" : "crossed"}`;
  return place.warning ? `warning, ${count}` : count;
}

// Drawing a zone or a line

function setSketch(next) {
  sketch = next;
  $("adding").hidden = Boolean(sketch);
  $("naming").hidden = !sketch;
  $("picture").classList.toggle("drawing", Boolean(sketch));
  const points = sketch?.points ?? [];
  const radius = $("picture").viewBox.baseVal.width / 200;
  const dots = points.map(([cx, cy]) => make("circle", { class: "handle", cx, cy, r: radius }));
  $("sketch").replaceChildren(outline(points), ...dots);
}

function startSketch(kind, word) {
  $("name").value = `${word} ${settings[kind].length + 1}`;
  setSketch({ kind, points: [] });
}

function addToSketch(event) {
  if (!sketch) return;
  const points = [...sketch.points, pixelOf(event)];
  setSketch({ kind: sketch.kind, points: sketch.kind === "lines" ? points.slice(-2) : points });
}

async function finishSketch() {
  const shape = { name: $("name").value, points_px: sketch.points };
  const accepted = await change({ [sketch.kind]: [...settings[sketch.kind], shape] });
  if (accepted) setSketch(null);
}

// Polling

async function pollStatus() {
  while (true) {
    try {
      const response = await fetch("/status");
      showStatus(await response.json());
    } catch {
      showState("ended");
      for (const id of ["people", "fps", "delay"]) showFigure(id, null);
      await sleep(IDLE_INTERVAL_MS);
    }
    await sleep(document.hidden ? IDLE_INTERVAL_MS : STATUS_INTERVAL_MS);
  }
}

async function pollFrames() {
  let shownNumber = "";
  while (true) {
    try {
      const response = await fetch(`/frame.jpg?after=${shownNumber}`);
      if (response.status !== 200) throw new Error("no frame yet");
      shownNumber = response.headers.get("x-frame");
      await showFrame(await response.blob());
    } catch {
      await sleep(FRAME_RETRY_MS);
    }
  }
}

async function showFrame(jpeg) {
  const previous = $("frame").getAttribute("href");
  const address = URL.createObjectURL(jpeg);
  await loadImage(address); // decoded first, so that the picture does not flicker
  $("frame").setAttribute("href", address);
  URL.revokeObjectURL(previous);
  await new Promise(requestAnimationFrame);
}

for (const layer of LAYERS) {
  const onclick = () => change({ overlay: { [layer]: !settings.overlay[layer] } });
  const title = layer[0].toUpperCase() + layer.slice(1);
  $("layers").append(make("button", { id: `layer-${layer}`, onclick }, title));
}
$("horizon").oninput = ({ target }) => change({ overlay: { horizon_s: Number(target.value) } });
$("probability").onchange = ({ target }) => {
  change({ overlay: { probability: Number(target.value) } });
};
$("add-zone").onclick = () => startSketch("zones", "Zone");
$("add-line").onclick = () => startSketch("lines", "Line");
$("picture").onclick = addToSketch;
$("cancel").onclick = () => setSketch(null);
$("finish").onclick = finishSketch;
pollStatus();
pollFrames();
