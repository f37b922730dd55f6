// Starts the charts that a page holds.
import { Analysis } from "./analysis.js";
import { Curves } from "./curves.js";
import { Usage } from "./usage.js";

document.querySelectorAll("[data-curves]").forEach((root) => new Curves(root));
document.querySelectorAll("[data-analysis]").forEach((root) => new Analysis(root));

// This panel may come with a later update of the page.
function startUsage() {
  document.querySelectorAll("[data-usage]").forEach((root) => (root.panel ??= new Usage(root)));
}
document.addEventListener("qboard:patched", startUsage);
startUsage();
