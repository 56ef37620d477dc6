// Building the page. Users' text enters it only as text nodes and attribute values, never as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

/** An element. Among `attributes`, `onclick` and the like are listeners, and `--name` is a CSS variable. */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Arrays are flattened, and anything falsy is left out, so that `condition && child` works. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

const ICONS = {
  play: "M8 5v14l11-7z",
  pause: "M7 5h3v14H7zM14 5h3v14h-3z",
  previous: "M15 6l-6 6 6 6",
  next: "M9 6l6 6-6 6",
  plus: "M12 6v12M6 12h12",
  minus: "M6 12h12",
  reverse: "M8 19V5M4 9l4-4 4 4M16 5v14M12 15l4 4 4-4",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
};

export function icon(name) {
  return svg("svg", { class: `icon ${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
}

export function iconButton(name, label, onclick) {
  return h("button", { class: "square", "aria-label": label, title: label, onclick }, icon(name));
}

/** A labelled menu of [value, text] pairs. Values may be of any type. */
export function menu(label, choices, chosen, onChoose) {
  const options = choices.map(([value, text]) => h("option", { selected: value === chosen }, text));
  const onchange = ({ target }) => onChoose(choices[target.selectedIndex][0]);
  return h("label", { class: "field" }, h("span", {}, label), h("select", { "aria-label": label, onchange }, options));
}

/** `work`, put off until the next frame and done once however often it was asked for. */
export function oncePerFrame(work) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      work();
    });
  };
}

/** Calls `onScroll` when the user scrolls `element`. Gives a function that scrolls it without that call. */
export function watchScroll(element, property, onScroll) {
  let expected = 0;
  element.addEventListener("scroll", () => {
    if (Math.abs(element[property] - expected) > 1) onScroll();
    expected = element[property];
  });
  return (position) => {
    element[property] = position;
    expected = element[property];
  };
}

export function saveFile(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
