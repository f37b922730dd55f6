// The submission form. The server redraws its parts, so every listener is on the form itself.
import "./choices.js";
import "./code.js";
import "./preview.js";
import "./rows.js";
import { restoreDraft } from "./sending.js";

restoreDraft();
