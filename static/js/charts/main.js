// Starts the charts that a page holds.
import { Analysis } from "./analysis.js";
import { Curves } from "./curves.js";

document.querySelectorAll("[data-curves]").forEach((root) => new Curves(root));
document.querySelectorAll("[data-analysis]").forEach((root) => new Analysis(root));
