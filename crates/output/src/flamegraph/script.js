"use strict";
// Zoom, search and tooltips. Names are only ever read and written as text.
(() => {
  /**
   * @typedef {object} Name
   * @property {string} label
   * @property {string} module
   * @property {string} folded Without type arguments.
   * @property {string} own Without its path, too.
   *
   * @typedef {object} Frame
   * @property {SVGGElement} element
   * @property {Name} name
   * @property {Frame | undefined} parent
   * @property {boolean} isVanished
   * @property {number} start Like `share` and `pruned`, in percent of its profile.
   * @property {number} share
   * @property {number} pruned What goes on in children that are not drawn.
   * @property {number} next Where its next child starts.
   */

  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const CONTROLS_HEIGHT = 52;
  const LEAST_WIDTH = 800;
  const HINT = "Click a frame to zoom. Press / to search, and Esc to reset.";

  const svg = document.documentElement;
  const [top, margin, letter, padding, leastLetters] =
    ["top", "margin", "letter", "padding", "leastLetters"].map((key) => Number(svg.dataset[key]));

  /** @type {Name[]} */
  const names = Array.from(svg.querySelectorAll("name"), (element) => {
    const label = element.textContent;
    const folded = element.getAttribute("folded") ?? label;
    return { label, folded, own: element.getAttribute("own") ?? folded, module: element.getAttribute("module") ?? "" };
  });

  /** In preorder. @type {Map<Element, Frame>} */
  const frames = new Map();
  for (const part of svg.querySelectorAll(".part")) {
    const scale = 100 / Number(part.dataset.whole);
    /** @type {Frame[]} */
    const path = [];
    for (const element of part.children) {
      const [name, depth, period, pruned] = element.dataset.frame.split(" ").map(Number);
      const parent = path[depth - 1];
      const start = parent?.next ?? 0;
      const share = period * scale;
      if (parent) parent.next += share;
      const isVanished = part.id === "vanished";
      path[depth] = { element, name: names[name], parent, isVanished, start, share, pruned: pruned * scale, next: start };
      frames.set(element, path[depth]);
    }
  }
  const roots = [...frames.values()].filter((frame) => !frame.parent);
  if (roots.length === 0) return;

  /** @type {(element: Element, attributes: Record<string, string | number>) => void} */
  const set = (element, attributes) => {
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  };

  /** @type {(parent: Element, space: string, tag: string, attributes?: Record<string, string | number>) => Element} */
  const add = (parent, space, tag, attributes = {}) => {
    const element = parent.appendChild(document.createElementNS(space, tag));
    set(element, attributes);
    return element;
  };

  // The controls are made here, so that a picture without scripts shows none.
  const heading = svg.querySelector("#heading");
  const graph = svg.querySelector("#frames");
  heading.prepend(add(heading, SVG, "rect", { width: "100%", height: top + CONTROLS_HEIGHT, fill: "#fff" }));
  const panel = add(heading, SVG, "foreignObject", { x: margin, y: top, height: CONTROLS_HEIGHT });
  const controls = add(panel, HTML, "div", { id: "controls" });
  const bar = add(controls, HTML, "div");
  const input = add(bar, HTML, "input", { id: "search", placeholder: "Search (regular expression)", "aria-label": "Search" });
  const reset = add(bar, HTML, "button", { id: "reset" });
  const matched = add(bar, HTML, "span", { id: "matched", role: "status" });
  const status = add(controls, HTML, "div", { id: "status" });
  reset.textContent = "Reset zoom";
  status.textContent = HINT;
  set(graph, { transform: `translate(0 ${top + CONTROLS_HEIGHT})` });
  set(svg, { class: "live", height: Number(svg.getAttribute("height")) + CONTROLS_HEIGHT });
  svg.removeAttribute("viewBox");

  /** @type {(name: Name, letters: number) => string} */
  const fit = ({ label, folded, own }, letters) => {
    if (letters < leastLetters) return "";
    const whole = [label, folded].find((form) => form.length <= letters);
    if (whole !== undefined) return whole;
    const room = letters - own.length - 1;
    if (room >= leastLetters) return `${folded.slice(0, room)}…${own}`;
    return own.length <= letters ? own : `${own.slice(0, letters - 1)}…`;
  };

  /** @type {(frame: Frame, x: number, width: number) => void} */
  const place = ({ element, name }, x, width) => {
    const [, rect, known] = element.children;
    set(rect, { x, width });
    const label = fit(name, Math.floor((width - 2 * padding) / letter));
    if (!label) return known?.remove();
    const baseline = Number(rect.getAttribute("y")) + Number(rect.getAttribute("height")) - 4;
    const text = known ?? add(element, SVG, "text", { y: baseline });
    set(text, { x: x + padding });
    text.textContent = label;
  };

  /** @type {Frame | undefined} */
  let zoomed;

  /** @type {(target: Frame | undefined) => void} */
  const zoom = (target) => {
    zoomed = roots.length === 1 && target === roots[0] ? undefined : target;
    if (svg.dataset.fits === "true") set(svg, { width: Math.max(LEAST_WIDTH, visualViewport.width * visualViewport.scale) });
    const inner = Number(svg.getAttribute("width")) - 2 * margin;
    const tops = zoomed ? [zoomed] : roots;
    const scale = (inner - margin * (tops.length - 1)) / tops.reduce((sum, frame) => sum + frame.share, 0);
    /** For each frame in sight, where its part starts. @type {Map<Frame | undefined, number>} */
    const origins = new Map(tops.map((frame, index) => [frame, margin + index * (tops[0].share * scale + margin) - frame.start * scale]));
    /** @type {Set<Frame>} */
    const callers = new Set();
    for (let caller = zoomed?.parent; caller; caller = caller.parent) callers.add(caller);

    for (const frame of frames.values()) {
      const origin = origins.get(frame) ?? origins.get(frame.parent);
      if (origin !== undefined) {
        origins.set(frame, origin);
        place(frame, origin + frame.start * scale, frame.share * scale);
      } else if (callers.has(frame)) {
        place(frame, margin, inner);
      }
      frame.element.classList.toggle("caller", callers.has(frame));
      frame.element.classList.toggle("hidden", origin === undefined && !callers.has(frame));
    }
    set(panel, { width: inner });
    reset.disabled = !zoomed;
    search();
  };

  /**
   * Text also matches as it stands, so that `operator()` and `Vec<[u8]>` need no escapes. Only capitals make case count.
   * @type {(text: string) => (label: string) => boolean}
   */
  const matcher = (text) => {
    const ignoresCase = text === text.toLowerCase();
    /** @type {(label: string) => boolean} */
    const contains = (label) => (ignoresCase ? label.toLowerCase() : label).includes(text);
    try {
      const pattern = new RegExp(text, ignoresCase ? "i" : "");
      return (label) => contains(label) || pattern.test(label);
    } catch {
      return contains;
    }
  };

  /** @type {(share: number) => string} */
  const percent = (share) => (share > 0 && share < 0.005 ? "<0.01%" : `${share.toFixed(2)}%`);

  /** @type {() => void} */
  const search = () => {
    const matches = matcher(input.value);
    const hits = new Set(input.value ? names.filter((name) => matches(name.label)) : []);
    /** Frames whose stacks are already counted, so that recursion counts once. @type {Set<Frame | undefined>} */
    const counted = new Set();
    let [found, unseen, vanished] = [0, 0, 0];
    for (const frame of frames.values()) {
      const isMatch = hits.has(frame.name) && frame.parent !== undefined && !frame.element.matches(".narrow");
      frame.element.classList.toggle("match", isMatch);
      if (isMatch || counted.has(frame.parent)) counted.add(frame);
      if (counted.has(frame.parent)) continue;
      if (frame.isVanished) vanished += isMatch ? frame.share : 0;
      else if (isMatch) found += frame.share;
      else unseen += frame.pruned;
    }
    const sentences = [
      `Matched ${percent(found)}${zoomed ? " of the whole profile" : ""}.`,
      unseen > 0 && `Up to ${percent(unseen)} more may be in frames too narrow to draw.`,
      vanished > 0 && `Vanished: ${percent(vanished)} of the base.`,
    ];
    matched.textContent = input.value ? sentences.filter(Boolean).join(" ") : "";
  };

  /** @type {(event: Event) => Frame | undefined} */
  const frameOf = (event) => frames.get(event.target.parentNode);

  graph.addEventListener("click", (event) => {
    const frame = frameOf(event);
    if (frame) zoom(frame);
  });
  graph.addEventListener("mouseover", (event) => {
    const frame = frameOf(event);
    if (!frame) return;
    const { element, name } = frame;
    const tooltip = element.firstElementChild;
    const details = tooltip.textContent.split("\n")[1];
    const inlined = element.classList.contains("inlined") ? " (inlined)" : "";
    const subject = `${name.label}${inlined}${name.module && ` in ${name.module}`}`;
    tooltip.textContent = `${subject}\n${details}`;
    status.textContent = `${details}: ${subject}`;
  });
  graph.addEventListener("mouseout", () => (status.textContent = HINT));
  input.addEventListener("input", search);
  reset.addEventListener("click", () => zoom(undefined));
  addEventListener("keydown", (event) => {
    const isFind = event.key === "f" && (event.ctrlKey || event.metaKey);
    if (event.key === "Escape") {
      input.value = "";
      input.blur();
      zoom(undefined);
    } else if (isFind || (event.key === "/" && event.target !== input)) {
      event.preventDefault();
      input.focus({ preventScroll: true });
      input.select();
    }
  });
  addEventListener("resize", () => zoom(zoomed));
  addEventListener("scroll", () => set(heading, { transform: `translate(0 ${scrollY})` }));

  zoom(undefined);
  // The top of a tall graph has only its thinnest flames.
  if (svg.dataset.hangs === "false") addEventListener("load", () => scrollTo(0, Number(svg.getAttribute("height"))));
})();
