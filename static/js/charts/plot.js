// One Plotly chart under a heading: drawn when it comes into view, in the page's colours.
import { keyEntry } from "./dashes.js";
import { createElement } from "./dom.js";
import { withQuery } from "./polling.js";

export const TONES = 10;
export const MARGIN = { l: 44, r: 14, t: 8, b: 26 };
const BY_TOUCH = matchMedia("(pointer: coarse)").matches; // where dragging must scroll the page
const CONFIG = { displayModeBar: false, showTips: false, typesetMath: false, doubleClick: false, showAxisRangeEntryBoxes: false };
let loading;

function library() {
  return (loading ??= new Promise((resolve, reject) => {
    const script = createElement("script", { src: document.querySelector("[data-plotly]").dataset.plotly });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      loading = null;
      reject(new Error("The chart library could not be loaded."));
    };
    document.head.append(script);
  }));
}

// Shortens and escapes text, since Plotly interprets tags and entities in all labels.
export function escapeLabel(text, limit = 60) {
  const letters = [...text];
  const short = letters.length > limit ? `${letters.slice(0, limit - 1).join("")}…` : text;
  return short.replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

// A CSS variable's colour as rgb(). A temporary element converts it from any notation.
export function colour(name) {
  const probe = document.body.appendChild(createElement("span", { hidden: true }));
  probe.style.color = `var(--${name})`;
  const found = getComputedStyle(probe).color;
  probe.remove();
  return found;
}

export function axis(more = {}) {
  const line = colour("line");
  const logarithmic = more.type === "log" ? { minorloglabels: "complete", nticks: 5 } : {};
  return { gridcolor: line, linecolor: line, zeroline: false, automargin: true, exponentformat: "e", ...logarithmic, ...more };
}

// For marks that have no value: 0 is the chart's bottom, and 1 its top.
export const EDGE_AXIS = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };

// The links that save a chart, which the portal draws again for print.
export class FileLinks {
  constructor(title) {
    this.links = ["SVG", "PDF"].map((type) => createElement("a", { title: `Save as ${type}`, ariaLabel: `Save as ${type}: ${title}` }, type));
    this.element = createElement("span", { className: "chart-files", hidden: true }, ...this.links);
  }

  // With no `query`, there is nothing to save.
  set(address, query) {
    this.element.hidden = !query;
    if (query) this.links.forEach((link) => (link.href = withQuery(address, [...query, ["format", link.text.toLowerCase()]])));
  }
}

export class Plot {
  isVisible = false;

  // `onVisible` is called whenever the chart comes into view.
  constructor(title, onVisible) {
    this.canvas = createElement("div", { className: "chart-canvas", role: "img", ariaLabel: `Chart: ${title}` });
    this.head = createElement("div", { className: "chart-head" }, createElement("h3", { title }, title));
    this.note = createElement("p", { className: "muted small pre-wrap", hidden: true });
    this.key = createElement("p", { className: "chart-key muted small", hidden: true });
    this.files = new FileLinks(title);
    this.head.append(this.files.element);
    this.element = createElement("figure", { className: "chart" }, this.head, this.canvas, this.key, this.note);
    this.observers = [
      new IntersectionObserver((changes) => {
        this.isVisible = changes.at(-1).isIntersecting;
        if (this.isVisible) onVisible();
      }, { rootMargin: "200px" }),
      new ResizeObserver(() => this.fit()),
    ];
    this.observers.forEach((observer) => observer.observe(this.canvas));
  }

  // `figure` is called once the library is there, so that it sees the latest settings.
  async draw(figure, listeners) {
    const Plotly = await library();
    if (!this.canvas.isConnected) return;
    const { traces, layout, key = [], drag = "zoom" } = figure();
    this.key.replaceChildren(...key.map((entry) => keyEntry(...entry)));
    this.key.hidden = !key.length;
    const font = { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("muted") };
    const isNew = !this.canvas.on;
    const drawn = Plotly.react(this.canvas, traces, {
      font,
      width: this.canvas.clientWidth,
      height: this.canvas.clientHeight,
      margin: { ...MARGIN },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      showlegend: false,
      dragmode: BY_TOUCH ? false : drag,
      hoverlabel: { bgcolor: colour("card"), bordercolor: colour("edge"), font: { ...font, size: 12, color: colour("text") }, namelength: -1, align: "left" },
      ...layout,
    }, CONFIG);
    if (isNew) Object.entries(listeners).forEach(([name, listener]) => this.canvas.on(name, listener));
    await drawn;
  }

  fit() {
    const width = this.canvas.clientWidth;
    if (width && this.canvas.layout && width !== this.canvas.layout.width) {
      window.Plotly.relayout(this.canvas, { width, height: this.canvas.clientHeight });
    }
  }

  discard() {
    this.observers.forEach((observer) => observer.disconnect());
    window.Plotly?.purge(this.canvas);
    this.element.remove();
  }
}
