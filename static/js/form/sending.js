// The form's buttons and its draft. The page is left only once an experiment has been made.
import * as drafts from "../drafts.js";
import { isCodeReady } from "./code.js";
import { NotSent, all, byId, changed, form, pageOf, post, replaceFrom, settled } from "./dom.js";
import { goTo, showErrors } from "./errors.js";

let isEdited = false; // since the form was opened, or saved as a template
let isSent = false;

// Until it is edited, a refusal's errors stay in place of the preview's.
form.addEventListener("input", () => {
  byId("refusal")?.removeAttribute("data-current");
  isEdited = true;
  isSent = false;
  drafts.save(form);
});

function redraw(page) {
  all("[data-redrawn]").forEach(({ id }) => replaceFrom(page, id));
  changed();
  if (byId("saved")) isEdited = false;
  const refusal = byId("refusal");
  if (!refusal) return;
  refusal.setAttribute("data-current", "");
  showErrors(refusal);
  goTo(refusal.querySelector("li"));
}

async function send(action) {
  await settled();
  if (!(await isCodeReady())) return;
  const body = new FormData(form);
  if (action) body.set("do", action);
  form.inert = true; // what was typed now would be redrawn away
  const response = await post(form.action, body);
  const made = response.headers.get("HX-Redirect");
  if (made) {
    await drafts.save(form, { isSent: (isSent = true) });
    location.assign(made);
    return;
  }
  const page = await pageOf(response);
  form.inert = false;
  byId("restored").hidden = true;
  redraw(page);
  if (!byId("refusal")) form.querySelector(`.views [value="${action}"]`)?.focus();
}

function release() {
  form.inert = false;
  form.ariaBusy = null;
}

function showFailure(error) {
  if (error instanceof NotSent) return;
  const notice = Object.assign(document.createElement("p"), { className: "notice error" });
  notice.textContent = error.message;
  byId("form-notices").replaceChildren(notice);
  notice.scrollIntoView({ block: "center" });
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  isSent = false;
  await send(event.submitter?.value).catch(showFailure);
  if (!isSent) release();
});
addEventListener("pageshow", ({ persisted }) => persisted && release());

// After a submission, only Back brings the draft again. A new form starts empty.
export async function restoreDraft() {
  if (!drafts.exists(form)) return;
  form.style.visibility = "hidden";
  try {
    const draft = await drafts.load(form);
    const isNew = performance.getEntriesByType("navigation")[0].type === "navigate";
    if (!draft || (draft.isSent && isNew)) return await drafts.drop(form);
    const body = new FormData();
    [...draft.entries, ["do", "restore"]].forEach(([name, value]) => body.append(name, value));
    redraw(await pageOf(await post(form.action, body)));
    await drafts.save(form, draft);
    byId("restored").hidden = false;
  } catch (error) {
    showFailure(error);
  } finally {
    form.style.visibility = "";
  }
}

form.addEventListener("click", async (event) => {
  const template = event.target.closest("[data-template]")?.dataset.template;
  const question = `Open the template ${template} in place of what you typed? Back returns to that.`;
  if (template && isEdited && !confirm(question)) event.preventDefault();
  if (event.target.id !== "start-afresh") return;
  await drafts.drop(form);
  location.reload();
});

// Enter must not submit, as a half-filled form would start jobs.
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("input:not([type=file])")) return;
  event.preventDefault();
  event.target.closest("#saving")?.querySelector("button").click();
});
